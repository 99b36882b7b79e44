//! Checks code against Microsoft's "x64 prolog and epilog". Wine's unwinder does not know all of those rules.
//!
//! Only thunkit's own assembly starts with `endbr64`, so this follows the code from each of those.

use std::collections::{BTreeSet, HashSet};
use std::iter;
use std::ops::Range;

use iced_x86::{
    Decoder, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};
use object::read::pe::PeFile64;
use object::{Object, ObjectSection};

const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];

/// What an unwind code says that an instruction of a prolog does.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Push(Register),
    Allocate(u64),
    /// It sets `rbp` to so far above `rsp`.
    SetFrame(u64),
    /// It stores a register so far above where `rsp` was then.
    Save(Register, u64),
}

/// An entry of `.pdata`.
struct Function {
    range: Range<u64>,
    prolog_len: u64,
    /// Each step in order, with where its instruction ends. `None` unless `rbp` is its frame pointer, as in all of ours.
    steps: Option<Vec<(u64, Step)>>,
}

fn steps(info: &[u8]) -> Option<Vec<(u64, Step)>> {
    let (mut codes, mut steps) = (info[4..][..2 * usize::from(info[2])].chunks(2), Vec::new());
    while let Some(code) = codes.next() {
        let mut operand =
            |scale: u64| codes.next().map(|it| scale * u64::from(u16::from_le_bytes([it[0], it[1]])));
        let step = match (code[1] & 15, u32::from(code[1] >> 4)) {
            (0, number) => Step::Push(Register::RAX + number),
            (1, 0) => Step::Allocate(operand(8)?),
            (2, size) => Step::Allocate(8 + 8 * u64::from(size)),
            (3, _) => Step::SetFrame(16 * u64::from(info[3] >> 4)),
            (4, number) => Step::Save(Register::RAX + number, operand(8)?),
            (8, number) => Step::Save(Register::ZMM0 + number, operand(16)?),
            _ => return None,
        };
        steps.insert(0, (code[0].into(), step));
    }
    (info[3] & 15 == 5).then_some(steps)
}

pub struct Code<'a> {
    bytes: &'a [u8],
    address: u64,
    functions: Vec<Function>,
    /// Registers that code with no unwind data may change, because the frame that called it has saved them.
    saved_by_frame: &'a [Register],
}

impl<'a> Code<'a> {
    pub fn of_leaves(bytes: &'a [u8]) -> Self {
        Self { bytes, address: 0, functions: vec![], saved_by_frame: &[Register::RSI, Register::RDI] }
    }

    pub fn of_dll(dll: &'a [u8]) -> Self {
        let file = PeFile64::<&[u8]>::parse(dll).unwrap();
        let [text, pdata] = [".text", ".pdata"].map(|name| file.section_by_name(name).unwrap());
        let function = |entry: &[u8]| {
            let [start, end, info] =
                [0, 4, 8].map(|at| u32::from_le_bytes(entry[at..][..4].try_into().unwrap()));
            let info = file.section_table().pe_data_at(dll, info).unwrap();
            Function { range: start.into()..end.into(), prolog_len: info[1].into(), steps: steps(info) }
        };
        let functions = pdata.data().unwrap().chunks_exact(12).map(function).collect();
        let address = text.address() - file.relative_address_base();
        Self { bytes: text.data().unwrap(), address, functions, saved_by_frame: &[] }
    }

    fn decode(&self, address: u64) -> (Instruction, &[u8]) {
        let bytes = &self.bytes[(address - self.address) as usize..];
        (Decoder::with_ip(64, bytes, address, 0).decode(), bytes)
    }

    fn function_at(&self, address: u64) -> Option<&Function> {
        self.functions.iter().find(|function| function.range.contains(&address))
    }

    /// Gives how many instructions and unwind entries it saw, or the first fault.
    pub fn check(&self) -> Result<(usize, usize), String> {
        let starts = (self.address..).zip(self.bytes.windows(4)).filter(|(_, bytes)| *bytes == ENDBR64);
        let mut pending: Vec<_> = starts.map(|(address, _)| address).collect();
        let (mut seen, mut functions) = (HashSet::new(), BTreeSet::new());
        while let Some(address) = pending.pop() {
            if !seen.insert(address) {
                continue;
            }
            let (instruction, function) = (self.decode(address).0, self.function_at(address));
            functions.extend(function.map(|function| function.range.start));
            let next = self
                .step(address, function)
                .map_err(|fault| format!("{address:#x}: `{instruction}` {fault}"))?;
            for next in next {
                // Only the start of a function may be entered from outside it, and only from code with no frame.
                let (from, to) =
                    (function.map(|it| it.range.start), self.function_at(next).map(|it| it.range.start));
                if from != to && (from.is_some() || to != Some(next)) {
                    return Err(format!("{address:#x}: `{instruction}` crosses the edge of a frame"));
                }
                pending.push(next);
            }
        }
        Ok((seen.len(), functions.len()))
    }

    /// Checks the instruction, or the whole prolog or epilog, at an address. Gives what may run next.
    fn step(&self, address: u64, function: Option<&Function>) -> Result<Vec<u64>, &'static str> {
        let (instruction, bytes) = self.decode(address);
        let mut saved = self.saved_by_frame.to_vec();
        if let Some(function) = function {
            let steps = function.steps.as_ref().ok_or("is in a function with no frame pointer")?;
            if address == function.range.start && function.prolog_len != 0 {
                return self
                    .prolog(function, steps)
                    .ok_or("starts a prolog that its unwind data does not describe");
            }
            if self.is_epilog(address, steps) {
                return Ok(vec![]);
            }
            saved = vec![Register::RSP];
            for &(_, step) in steps {
                if let Step::Push(register) | Step::Save(register, _) = step {
                    saved.extend((register != Register::RBP).then_some(register));
                }
            }
            saved.extend(self.reloaded(function, &instruction));
        }
        // A fragment has no prolog, and returns or jumps with its frame in place.
        let has_own_frame = function.is_some_and(|function| function.prolog_len != 0);
        match instruction.flow_control() {
            FlowControl::Return | FlowControl::IndirectBranch if has_own_frame => {
                Err("leaves a frame without an epilog")
            }
            FlowControl::IndirectBranch if bytes[0] & 0xf8 != 0x48 || bytes[1] != 0xff => Err("has no REX.W"),
            FlowControl::IndirectBranch if function.is_some() && !matches!(bytes[2] >> 6, 0 | 3) => {
                Err("is no jump that may end an epilog")
            }
            FlowControl::Return | FlowControl::IndirectBranch => Ok(vec![]),
            FlowControl::Exception | FlowControl::Interrupt => Err("is no code"),
            _ if changed(&instruction).any(|it| is_preserved(it) && !saved.contains(&it)) => {
                Err("changes a register that is not saved")
            }
            FlowControl::UnconditionalBranch => Ok(vec![instruction.near_branch_target()]),
            FlowControl::ConditionalBranch => {
                Ok(vec![instruction.near_branch_target(), instruction.next_ip()])
            }
            _ => Ok(vec![instruction.next_ip()]),
        }
    }

    /// Steps over an instruction that has this mnemonic and this first register.
    fn expect(&self, address: u64, mnemonic: Mnemonic, register: Register) -> Option<Instruction> {
        Some(self.decode(address).0).filter(|it| it.mnemonic() == mnemonic && it.op0_register() == register)
    }

    /// The register that this instruction loads from where the function stored it. That is an interpreter's image,
    /// in which a preserved register changes only if the adapter's frame has saved it.
    fn reloaded(&self, function: &Function, load: &Instruction) -> Option<Register> {
        let place = |it: &Instruction| (it.mnemonic(), it.memory_base(), it.memory_displacement64());
        let earlier = iter::successors(Some(self.decode(function.range.start).0), |it| {
            Some(self.decode(it.next_ip()).0)
        });
        let mut earlier = earlier.take_while(|it| it.ip() < load.ip());
        let is_store = |it: Instruction| {
            it.op0_kind() == OpKind::Memory
                && it.op1_register() == load.op0_register()
                && place(&it) == place(load)
        };
        (load.memory_base() == Register::RSP && earlier.any(is_store))
            .then(|| load.op0_register().full_register())
    }

    fn prolog(&self, function: &Function, steps: &[(u64, Step)]) -> Option<Vec<u64>> {
        let (mut at, mut allocated, mut steps) = (function.range.start, 0, steps.iter().peekable());
        while at < function.range.start + function.prolog_len {
            let it = self.decode(at).0;
            at = it.next_ip();
            let is = |mnemonic, register| it.mnemonic() == mnemonic && it.op0_register() == register;
            let is_right = match steps.next_if(|step| function.range.start + step.0 == at).map(|step| step.1)
            {
                None => it.flow_control() == FlowControl::Next && !changed(&it).any(is_preserved),
                Some(Step::Push(register)) => is(Mnemonic::Push, register) && allocated == 0,
                Some(Step::Allocate(size)) => {
                    allocated += size;
                    is(Mnemonic::Sub, Register::RSP) && it.immediate(1) == size
                }
                // An epilog takes `rbp` to point at the pushes.
                Some(Step::SetFrame(above)) if above != allocated => false,
                Some(Step::SetFrame(0)) => {
                    is(Mnemonic::Mov, Register::RBP) && it.op1_register() == Register::RSP
                }
                Some(Step::SetFrame(above)) => {
                    is(Mnemonic::Lea, Register::RBP)
                        && (it.memory_base(), it.memory_displacement64()) == (Register::RSP, above)
                }
                Some(Step::Save(register, above)) => {
                    it.op1_register().full_register() == register
                        && (it.memory_base(), it.memory_displacement64().wrapping_add(allocated))
                            == (Register::RBP, above)
                }
            };
            is_right.then_some(())?;
        }
        steps.next().is_none().then(|| vec![at])
    }

    /// `lea rsp, [rbp + 0]`, the pops, and `ret` or a jump through a register with REX.W.
    fn is_epilog(&self, address: u64, steps: &[(u64, Step)]) -> bool {
        let lea = self.expect(address, Mnemonic::Lea, Register::RSP).filter(|it| {
            it.op1_kind() == OpKind::Memory
                && it.memory_base() == Register::RBP
                && it.memory_displacement64() == 0
        });
        let pop = |at, &(_, step): &(u64, Step)| match step {
            Step::Push(register) => Some(self.expect(at, Mnemonic::Pop, register)?.next_ip()),
            _ => Some(at),
        };
        let popped = lea.and_then(|lea| steps.iter().rev().try_fold(lea.next_ip(), pop));
        popped.is_some_and(
            |at| matches!(self.decode(at).1, [0xc3, ..] | [0x48..=0x4f, 0xff, 0x20..=0x27 | 0xe0..=0xe7, ..]),
        )
    }
}

fn changed(instruction: &Instruction) -> impl Iterator<Item = Register> {
    let used = InstructionInfoFactory::new().info(instruction).used_registers().to_vec();
    // It clears only the upper halves, which are not preserved.
    let is_harmless = instruction.mnemonic() == Mnemonic::Vzeroupper;
    let written = used
        .into_iter()
        .filter(move |it| !is_harmless && !matches!(it.access(), OpAccess::Read | OpAccess::CondRead));
    written.map(|it| it.register().full_register())
}

fn is_preserved(register: Register) -> bool {
    (Register::RBX..=Register::RDI).contains(&register)
        || (Register::R12..=Register::R15).contains(&register)
        || (Register::ZMM6..=Register::ZMM15).contains(&register)
}

#[test]
fn the_checker_rejects_what_windows_would_unwind_wrongly() {
    let check = |bytes: &[u8]| Code::of_leaves(&[&ENDBR64, bytes].concat()).check();
    assert_eq!(check(&[0x48, 0xff, 0xe0]), Ok((2, 0)));
    assert!(check(&[0xff, 0xe0]).unwrap_err().ends_with("`jmp rax` has no REX.W"));
    assert!(check(&[0x41, 0xff, 0xe3]).unwrap_err().ends_with("`jmp r11` has no REX.W"));
    assert!(check(&[0x50, 0xc3]).unwrap_err().contains("not saved"));
    assert!(check(&[0x0f, 0x57, 0xf6, 0xc3]).unwrap_err().contains("not saved"));

    // `push rbp; mov rbp, rsp`, and then a body.
    let framed = |body: &[u8]| {
        let bytes = [&ENDBR64[..], &[0x55, 0x48, 0x89, 0xe5], body].concat();
        let function = Function {
            range: 4..bytes.len() as u64,
            prolog_len: 4,
            steps: Some(vec![(1, Step::Push(Register::RBP)), (4, Step::SetFrame(0))]),
        };
        Code { functions: vec![function], ..Code::of_leaves(&bytes) }.check()
    };
    assert!(framed(&[0x48, 0x8d, 0x65, 0x00, 0x5d, 0xc3]).is_ok());
    assert!(framed(&[0xc9, 0xc3]).unwrap_err().contains("`leave` changes"));
}
