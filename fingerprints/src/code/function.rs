//! One disassembled function.

use std::collections::BTreeSet;
use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};

use crate::Error;
use crate::elf::Elf;

/// A read or write function takes a few KiB even with everything inlined.
pub const MAX_SIZE: u64 = 32 << 10;
const DECODE_COST: u64 = 96;

/// Never empty, and starts in executable memory.
pub struct Function {
    pub(super) instructions: Vec<Instruction>,
    file_offset: u64,
    fixed: bool,
}

/// Where a call or a tail call goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Callee {
    Direct(u64),
    /// Through the pointer at this address.
    Slot(u64),
}

impl Function {
    /// Decodes from the start of `range` to its end or to the first invalid instruction.
    pub fn decode(elf: &Elf<'_>, range: Range<u64>) -> Result<Option<Self>, Error> {
        let Some(file_offset) = elf.code_offset(range.start) else { return Ok(None) };
        let size = range.end.saturating_sub(range.start).min(MAX_SIZE);
        elf.source.spend(size * DECODE_COST)?;
        let bytes = elf.read::<u8>(range.start, size as usize)?;
        let instructions: Vec<_> = Decoder::with_ip(64, &bytes, range.start, DecoderOptions::NONE)
            .into_iter()
            .take_while(|instruction| !instruction.is_invalid())
            .collect();
        Ok((!instructions.is_empty()).then_some(Self {
            instructions,
            file_offset,
            fixed: elf.fixed,
        }))
    }

    /// The function that a symbol or a pointer leads to, unless `address` is not a start.
    pub fn starting_at(elf: &Elf<'_>, address: u64) -> Result<Option<Self>, Error> {
        match elf.unwind_range(address)? {
            Some(range) if range.start == address => Self::decode(elf, range),
            None if elf.code_offset(address).is_some() && is_boundary(elf, address)? => {
                let code = Self::decode(elf, address..address + MAX_SIZE)?;
                Ok(code.and_then(|code| code.split().into_iter().next()))
            }
            _ => Ok(None),
        }
    }

    pub fn range(&self) -> Range<u64> {
        self.instructions[0].ip()..self.instructions[self.instructions.len() - 1].next_ip()
    }

    /// The file offset to probe. The kernel single-steps an `endbr64`, which costs microseconds,
    /// and emulates the `push` that usually follows it.
    pub fn probe_offset(&self) -> u64 {
        let first = &self.instructions[0];
        let skipped = if first.mnemonic() == Mnemonic::Endbr64 { first.len() } else { 0 };
        self.file_offset + skipped as u64
    }

    /// The addresses and other constants that it loads.
    pub fn constants(&self) -> impl Iterator<Item = u64> {
        self.instructions.iter().filter_map(|instruction| self.constant(instruction))
    }

    /// The constants that it passes to a callee together with an address that `is_cited`.
    /// Registers are ignored, because link-time optimisation drops and shifts arguments.
    pub fn passed_with(&self, is_cited: impl Fn(u64) -> bool) -> BTreeSet<u64> {
        let mut passed = BTreeSet::new();
        for (index, instruction) in self.instructions.iter().enumerate() {
            if self.constant(instruction).is_some() {
                let constants = self.constants_until_call(index);
                if constants.iter().any(|&constant| is_cited(constant)) {
                    passed.extend(constants.into_iter().filter(|&constant| !is_cited(constant)));
                }
            }
        }
        passed
    }

    pub fn callees(&self) -> BTreeSet<Callee> {
        let range = self.range();
        (self.instructions.iter().filter_map(callee))
            .filter(|callee| !matches!(callee, Callee::Direct(target) if range.contains(target)))
            .collect()
    }

    /// Where it jumps at once, if it is only a stub such as a PLT entry.
    pub fn forwards_to(&self) -> Option<Callee> {
        let first = self.instructions.iter().find(|it| it.mnemonic() != Mnemonic::Endbr64)?;
        callee(first).filter(|_| first.mnemonic() == Mnemonic::Jmp)
    }

    /// Cuts a stretch of code into functions, at the points that control cannot cross.
    pub(super) fn split(self) -> Vec<Self> {
        let mut functions = Vec::new();
        let (mut first, mut furthest_target, mut has_switch) = (0, 0, false);
        for (index, instruction) in self.instructions.iter().enumerate() {
            furthest_target = furthest_target.max(self.jump_target(instruction).unwrap_or(0));
            has_switch |= reads_jump_table(instruction);
            let next = self.instructions.get(index + 1);
            let opens_frame = next.is_some_and(|next| {
                next.mnemonic() == Mnemonic::Push && next.op0_register() == Register::RBP
            });
            let ends = instruction.mnemonic() == Mnemonic::Int3
                || (!falls_through(instruction) && !has_switch)
                || (opens_frame && (is_call(instruction) || !falls_through(instruction)));
            if next.is_none() || (ends && furthest_target <= index) {
                let instructions = self.instructions[first..=index].to_vec();
                let file_offset = self.file_offset + (instructions[0].ip() - self.range().start);
                functions.push(Self { instructions, file_offset, fixed: self.fixed });
                (first, has_switch) = (index + 1, false);
            }
        }
        functions
    }

    /// The index of the instruction that a direct jump inside the function leads to.
    pub(super) fn jump_target(&self, instruction: &Instruction) -> Option<usize> {
        use FlowControl::{ConditionalBranch, UnconditionalBranch};
        let target = matches!(instruction.flow_control(), ConditionalBranch | UnconditionalBranch)
            .then(|| instruction.near_branch_target())?;
        self.instructions.binary_search_by_key(&target, Instruction::ip).ok()
    }

    /// Follows jumps, because compilers merge the common ends of similar calls.
    fn constants_until_call(&self, mut index: usize) -> Vec<u64> {
        const MAX_STEPS: usize = 12;
        let mut constants = Vec::new();
        for _ in 0..MAX_STEPS {
            let Some(instruction) = self.instructions.get(index) else { break };
            constants.extend(self.constant(instruction));
            index = match instruction.flow_control() {
                FlowControl::Next => index + 1,
                FlowControl::UnconditionalBranch => {
                    self.jump_target(instruction).unwrap_or(usize::MAX)
                }
                _ => break,
            };
        }
        constants
    }

    fn constant(&self, instruction: &Instruction) -> Option<u64> {
        match instruction.mnemonic() {
            Mnemonic::Lea if instruction.is_ip_rel_memory_operand() => {
                Some(instruction.ip_rel_memory_address())
            }
            Mnemonic::Mov if self.fixed || instruction.op0_kind() == OpKind::Register => {
                instruction.try_immediate(1).ok()
            }
            // Code optimised for size loads a small number with a push and a pop.
            Mnemonic::Push => instruction.try_immediate(0).ok(),
            _ => None,
        }
    }
}

pub fn falls_through(instruction: &Instruction) -> bool {
    use FlowControl::{Call, ConditionalBranch, IndirectCall, Next};
    matches!(instruction.flow_control(), Next | ConditionalBranch | Call | IndirectCall)
}

pub fn is_call(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Call
}

/// A table holds 32-bit offsets, or at a fixed address whole pointers.
fn reads_jump_table(instruction: &Instruction) -> bool {
    match instruction.memory_index_scale() {
        4 => instruction.mnemonic() == Mnemonic::Movsxd,
        8 => instruction.memory_base() == Register::None && instruction.mnemonic() != Mnemonic::Lea,
        _ => false,
    }
}

fn callee(instruction: &Instruction) -> Option<Callee> {
    match instruction.flow_control() {
        FlowControl::Call | FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch => {
            Some(Callee::Direct(instruction.near_branch_target()))
        }
        FlowControl::IndirectCall | FlowControl::IndirectBranch => (instruction.memory_base()
            == Register::RIP)
            .then(|| Callee::Slot(instruction.ip_rel_memory_address())),
        _ => None,
    }
}

/// Whether an instruction starts at `address`. Decoding that starts at an arbitrary byte falls
/// into step with the real instructions within a few of them.
pub fn is_boundary(elf: &Elf<'_>, address: u64) -> Result<bool, Error> {
    const RUN_UP: u64 = 128;
    elf.source.spend(RUN_UP * DECODE_COST)?;
    let mut bytes = elf.read_before(address, RUN_UP)?;
    let start = address - bytes.len() as u64;
    bytes.extend(elf.read::<u8>(address, 15)?);
    let mut instructions = Decoder::with_ip(64, &bytes, start, DecoderOptions::NONE).into_iter();
    Ok(instructions.any(|instruction| instruction.ip() == address && !instruction.is_invalid()))
}
