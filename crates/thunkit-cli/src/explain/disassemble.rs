//! The leaves that the engine would generate, as text.

use anyhow::{Result, ensure};
use serde::Serialize;
use thunkit::{Signature, Target};
use thunkit_abi::Direction;
use thunkit_abi::program::Program;
use thunkit_engine::{adapter, listing};

/// A leaf that leaves is empty if the frame moves the result itself.
#[derive(Serialize)]
pub struct Leaves {
    call: Vec<String>,
    call_result: Vec<String>,
    callback: Vec<String>,
    callback_result: Vec<String>,
}

impl Leaves {
    pub fn titled(&self) -> [(&'static str, &[String]); 4] {
        [
            ("The leaf of a call, which loads the arguments and jumps to the function", &self.call),
            ("The leaf that stores its result", &self.call_result),
            (
                "The leaf of a callback, which points to the arguments and jumps to the handler",
                &self.callback,
            ),
            ("The leaf that loads its result", &self.callback_result),
        ]
    }
}

fn check_own(target: Target) -> Result<()> {
    let host = Target::HOST;
    ensure!(target == host, "`--asm` shows this program's own code, which is for {host} and not {target}");
    Ok(())
}

/// The leaf of each leg of an adapter.
pub fn legs(target: Target, program: &Program<'_>) -> Result<[Vec<String>; 4]> {
    check_own(target)?;
    let mut code = vec![0; adapter::listing(program, &mut []).len];
    let starts = adapter::listing(program, &mut code).starts;
    Ok(std::array::from_fn(|leg| {
        disassemble(&code[starts[leg]..*starts.get(leg + 1).unwrap_or(&code.len())])
    }))
}

pub fn leaves(signature: &Signature) -> Result<Leaves> {
    check_own(signature.target())?;
    let both = |direction| -> Result<_> {
        let plan = signature.plan(direction)?;
        let mut code = vec![0; listing(&plan.borrowed(), direction, &mut []).len];
        let leave = listing(&plan.borrowed(), direction, &mut code).starts[1];
        Ok([disassemble(&code[..leave]), disassemble(&code[leave..])])
    };
    let ([call, call_result], [callback, callback_result]) =
        (both(Direction::Call)?, both(Direction::Callback)?);
    Ok(Leaves { call, call_result, callback, callback_result })
}

#[cfg(any(target_arch = "x86_64", target_arch = "x86"))]
fn disassemble(code: &[u8]) -> Vec<String> {
    use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_number_base(iced_x86::NumberBase::Decimal);
    options.set_first_operand_char_index(8);
    options.set_space_after_operand_separator(true);
    options.set_space_between_memory_add_operators(true);
    let line = |instruction| {
        let mut line = String::new();
        formatter.format(&instruction, &mut line);
        line
    };
    Decoder::new(usize::BITS, code, DecoderOptions::NONE).into_iter().map(line).collect()
}

#[cfg(target_arch = "aarch64")]
fn disassemble(code: &[u8]) -> Vec<String> {
    use yaxpeax_arch::{Decoder, U8Reader};
    let line = |word| match yaxpeax_arm::armv8::a64::InstDecoder::default().decode(&mut U8Reader::new(word)) {
        // The decoder knows it only as a hint.
        _ if word == 0xd503_245f_u32.to_le_bytes() => "bti c".into(),
        Ok(instruction) => instruction.to_string(),
        Err(error) => error.to_string(),
    };
    code.chunks(4).map(line).collect()
}
