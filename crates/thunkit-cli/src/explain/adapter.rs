//! `thunkit explain --to`: the plan of an adapter.

use anyhow::Result;
use serde::Serialize;
use thunkit::Signature;
use thunkit::adapt::Calling;
use thunkit_abi::adapt::{Constant, Recipe};
use thunkit_abi::program::{Saves, leg};

use super::disassemble;

#[derive(Serialize)]
pub struct Adapter {
    target: &'static str,
    declaration: String,
    convention: String,
    calls: String,
    calls_convention: String,
    is_jump: bool,
    has_frame: bool,
    why_not_a_jump: Option<&'static str>,
    frame_saves: Option<&'static str>,
    room: u32,
    legs: Vec<Leg>,
    #[serde(skip)]
    legend: String,
}

#[derive(Serialize)]
struct Leg {
    purpose: &'static str,
    steps: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    asm: Option<Vec<String>>,
}

const PURPOSES: [&str; 4] = [
    "Before a routine that makes arguments",
    "Before the target",
    "Before a routine that finishes the call",
    "Before returning",
];

impl Adapter {
    /// For an adapter of the signature `wanted`, whose target has the other signature and convention.
    pub fn new(wanted: Signature, target: Signature, calling: Calling, wants_asm: bool) -> Result<Self> {
        let platform = wanted.target();
        let recipe = Recipe { target_calling: calling, ..Recipe::new(target, wanted) };
        let planned = recipe.plan()?;
        let (program, outline) = (planned.program(), planned.outline);
        let mut listings = wants_asm.then(|| disassemble::legs(platform, &program)).transpose()?;
        let link = platform.register_name(thunkit_abi::Register::Integer(platform.machine().link), 8);
        let leg = |index: usize| {
            let mut steps: Vec<_> = program.leg(index).iter().map(|step| step.describe(platform)).collect();
            steps.push(match index {
                leg::LAST => "return".into(),
                leg::TARGET if outline.is_frameless() => format!("jump to {link}"),
                leg::TARGET if outline.is_jump => format!("leave the frame, and jump to {link}"),
                _ => format!("call {link}"),
            });
            Leg {
                purpose: PURPOSES[index],
                steps,
                asm: listings.as_mut().map(|all| std::mem::take(&mut all[index])),
            }
        };
        let has_routines = planned.constants.iter().any(|(constant, _)| matches!(constant, Constant::Hooks));
        Ok(Self {
            target: platform.triple(),
            declaration: recipe.wanted.to_string(),
            convention: recipe.wanted_calling.to_string(),
            calls: recipe.target.to_string(),
            calls_convention: recipe.target_calling.to_string(),
            is_jump: outline.is_jump,
            has_frame: !outline.is_frameless(),
            why_not_a_jump: planned.why_not_a_jump,
            frame_saves: match outline.saves {
                Saves::Nothing => None,
                Saves::Microsoft => Some("rsi, rdi and xmm6 to xmm15"),
                Saves::All => Some("every register that a callee may have to preserve"),
            },
            room: outline.room,
            legs: (0..4).filter(|&index| outline.has(index)).map(leg).collect(),
            legend: format!(
                "{link} starts as the address of the adapter's record, which has the target{}.\n\
                 `incoming` is the caller's stack arguments, and `room` is the frame's.\n",
                if has_routines { " and the routines" } else { "" }
            ),
        })
    }

    pub fn render(&self) -> String {
        let verdict = match self.why_not_a_jump {
            None if self.has_frame => "It is a jump, from a frame that is gone by then.".into(),
            None => "It is a jump, with no frame.".into(),
            Some(reason) => format!("It is not a jump: {reason}."),
        };
        let saves = self.frame_saves.map(|saves| format!(", and saves {saves}")).unwrap_or_default();
        let frame = if self.has_frame {
            format!("Its frame has {} bytes of room{saves}.\n", self.room)
        } else {
            String::new()
        };
        let mut sections = vec![
            format!(
                "An adapter on {}\n  called as  {}, by {}\n  calls      {}, by {}\n",
                self.target, self.declaration, self.convention, self.calls, self.calls_convention
            ),
            format!("{verdict}\n{frame}"),
        ];
        let list = |title: &str, lines: &[String]| {
            lines.iter().fold(format!("{title}\n"), |text, line| format!("{text}  {line}\n"))
        };
        for leg in &self.legs {
            sections.push(list(leg.purpose, &leg.steps));
            sections.extend(leg.asm.as_ref().map(|lines| list("Its leaf", lines)));
        }
        sections.push(self.legend.clone());
        sections.join("\n")
    }
}
