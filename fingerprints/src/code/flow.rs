//! Follows a function's arguments through its registers and stack slots, to learn whether it has
//! the signature that a probe expects.

use std::collections::{BTreeMap, BTreeSet};

use iced_x86::{
    FlowControl, Instruction, InstructionInfo, InstructionInfoFactory, Mnemonic, OpAccess, OpKind,
    Register,
};

use super::function::{Function, falls_through, is_call};
use crate::Error;
use crate::elf::Elf;

pub const ARGUMENTS: usize = 6;
const ARGUMENT_REGISTERS: [Register; ARGUMENTS] =
    [Register::RDI, Register::RSI, Register::RDX, Register::RCX, Register::R8, Register::R9];
const BUFFER_ARGUMENT: u8 = 1;
const MAX_SLOTS: usize = 24;
const STEP_COST: u64 = 1 << 10;

/// What a function does with its arguments, which are numbered from 0.
#[derive(Debug, Default)]
pub struct Behaviour {
    /// The arguments that it reads.
    pub used: BTreeSet<u8>,
    /// The arguments still in their registers at a call, which it may be passing on unread.
    forwarded: BTreeSet<u8>,
    /// The arguments through which it stores a word.
    pub stored_through: BTreeSet<u8>,
    pub loads: BTreeSet<Load>,
    /// It passes its second argument to a callee as the first, as it would to `memcpy`.
    pub fills_buffer: bool,
    /// After that it changes something beyond its stack, which a peek does not.
    pub consumes: bool,
}

/// A read of a field that an argument points to.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Load {
    pub argument: u8,
    pub offset: u64,
    pub size: usize,
}

impl Behaviour {
    pub fn of(elf: &Elf<'_>, function: &Function) -> Result<Self, Error> {
        Self::with_peek(elf, function, None)
    }

    /// Handing the first two arguments on to the function at `peek` also fills the buffer.
    pub fn with_peek(elf: &Elf<'_>, function: &Function, peek: Option<u64>) -> Result<Self, Error> {
        let mut factory = InstructionInfoFactory::new();
        let mut behaviour = Self::default();
        for (instruction, state) in function.instructions.iter().zip(states(elf, function, peek)?) {
            if let Some(state) = state {
                behaviour.observe(instruction, factory.info(instruction), &state);
            }
        }
        Ok(behaviour)
    }

    /// Whether it reads the first `count` arguments and no others.
    pub fn takes(&self, count: u8) -> bool {
        self.used.iter().copied().eq(0..count)
    }

    /// The same, though it may leave the reading of some to a callee.
    pub fn may_take(&self, count: u8) -> bool {
        self.used.iter().all(|&argument| argument < count)
            && (0..count).all(|it| self.used.contains(&it) || self.forwarded.contains(&it))
    }

    fn observe(&mut self, instruction: &Instruction, info: &InstructionInfo, state: &State) {
        // Any register at all may be pushed just to align the stack.
        if instruction.mnemonic() != Mnemonic::Push {
            let read = info.used_registers().iter().filter(|used| reads(used.access()));
            self.used.extend(read.filter_map(|used| state.get(used.register()).surely()));
        }
        if is_call(instruction) || instruction.flow_control() == FlowControl::IndirectBranch {
            self.forwarded
                .extend(ARGUMENT_REGISTERS.iter().filter_map(|&it| state.get(it).surely()));
        }
        self.fills_buffer |= state.fills_buffer(instruction);

        for memory in info.used_memory() {
            let base = state.get(memory.base());
            let (offset, size) = (memory.displacement(), memory.memory_size().size());
            let is_field = memory.index() == Register::None;
            if writes(memory.access()) {
                self.consumes |= state.filled && base != Origins::STACK;
                if is_field && (offset, size) == (0, 8) {
                    self.stored_through.extend(base.possibly());
                }
            } else if is_field && reads(memory.access()) {
                self.loads.extend(base.surely().map(|argument| Load { argument, offset, size }));
            }
        }
    }
}

/// The state before each instruction that can be reached.
fn states(
    elf: &Elf<'_>,
    function: &Function,
    peek: Option<u64>,
) -> Result<Vec<Option<State>>, Error> {
    let cases = switch_cases(function);
    let mut factory = InstructionInfoFactory::new();
    let mut states = vec![None; function.instructions.len()];
    states[0] = Some(State::at_entry(peek));
    let mut pending = BTreeSet::from([0]);

    while let Some(index) = pending.pop_first() {
        let instruction = &function.instructions[index];
        let Some(mut state) = states[index].clone() else { continue };
        state.step(instruction, factory.info(instruction));

        let next = falls_through(instruction).then_some(index + 1);
        let is_switch = instruction.flow_control() == FlowControl::IndirectBranch;
        let cases = cases.iter().copied().take_while(|_| is_switch);
        for successor in next.into_iter().chain(function.jump_target(instruction)).chain(cases) {
            elf.source.spend(STEP_COST)?;
            let Some(known) = states.get_mut(successor) else { continue };
            let merged = known.as_ref().map_or_else(|| state.clone(), |known| known.merge(&state));
            if known.as_ref() != Some(&merged) {
                *known = Some(merged);
                pending.insert(successor);
            }
        }
    }
    Ok(states)
}

/// The instructions that only a jump table can lead to.
fn switch_cases(function: &Function) -> Vec<usize> {
    let instructions = &function.instructions;
    let targets: BTreeSet<_> =
        instructions.iter().filter_map(|instruction| function.jump_target(instruction)).collect();
    let mut cases = Vec::new();
    let mut reached = true;
    for (index, instruction) in instructions.iter().enumerate() {
        reached |= targets.contains(&index);
        if matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3) {
            continue;
        }
        if !reached {
            cases.push(index);
        }
        reached = falls_through(instruction);
    }
    cases
}

fn reads(access: OpAccess) -> bool {
    use OpAccess::{CondRead, Read, ReadCondWrite, ReadWrite};
    matches!(access, Read | CondRead | ReadWrite | ReadCondWrite)
}

fn writes(access: OpAccess) -> bool {
    use OpAccess::{CondWrite, ReadCondWrite, ReadWrite, Write};
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}

#[derive(Clone, PartialEq)]
struct State {
    registers: [Origins; 16],
    /// The stack slots that may hold an argument.
    slots: BTreeMap<(Register, u64), Origins>,
    /// The buffer was filled on some path to here.
    filled: bool,
    peek: Option<u64>,
}

impl State {
    fn at_entry(peek: Option<u64>) -> Self {
        let mut state =
            Self { registers: [Origins::OTHER; 16], slots: BTreeMap::new(), filled: false, peek };
        for (argument, register) in (0..).zip(ARGUMENT_REGISTERS) {
            state.set(register, Origins::argument(argument));
        }
        state.set(Register::RSP, Origins::STACK);
        state
    }

    fn step(&mut self, instruction: &Instruction, info: &InstructionInfo) {
        self.filled |= self.fills_buffer(instruction);
        let slot = self.slot(instruction);
        let moved = match (instruction.mnemonic(), instruction.op1_kind(), slot) {
            (Mnemonic::Mov | Mnemonic::Movsxd, OpKind::Register, _) => {
                self.get(instruction.op1_register())
            }
            (Mnemonic::Mov, OpKind::Memory, Some(slot)) => self.stored(slot),
            _ => Origins::OTHER,
        };

        for used in info.used_registers().iter().filter(|used| writes(used.access())) {
            if used.register() != Register::RSP {
                self.set(used.register(), moved);
            }
        }
        if let Some(slot) = slot.filter(|_| instruction.op0_kind() == OpKind::Memory)
            && writes(info.op0_access())
        {
            self.slots.remove(&slot);
            if moved.possibly().next().is_some() && self.slots.len() < MAX_SLOTS {
                self.slots.insert(slot, moved);
            }
        }
        if is_call(instruction) {
            // Code that reads these after a call is never really reached from it: the callee does
            // not return. So this path must not blur what the other paths say about them.
            for register in ARGUMENT_REGISTERS.into_iter().chain([Register::R10, Register::R11]) {
                self.set(register, Origins::NOTHING);
            }
            self.set(Register::RAX, Origins::OTHER);
        }
    }

    fn merge(&self, other: &Self) -> Self {
        let slots = self.slots.keys().chain(other.slots.keys()).take(2 * MAX_SLOTS);
        Self {
            registers: std::array::from_fn(|n| self.registers[n].or(other.registers[n])),
            slots: slots.map(|&slot| (slot, self.stored(slot).or(other.stored(slot)))).collect(),
            filled: self.filled || other.filled,
            peek: self.peek,
        }
    }

    fn fills_buffer(&self, instruction: &Instruction) -> bool {
        let holds = |register, argument| self.get(register).possibly().any(|it| it == argument);
        let peeks = self.peek == Some(instruction.near_branch_target())
            && holds(Register::RDI, 0)
            && holds(Register::RSI, BUFFER_ARGUMENT);
        is_call(instruction) && (peeks || holds(Register::RDI, BUFFER_ARGUMENT))
    }

    fn slot(&self, instruction: &Instruction) -> Option<(Register, u64)> {
        let base = instruction.memory_base();
        (self.get(base) == Origins::STACK && instruction.memory_index() == Register::None)
            .then(|| (base, instruction.memory_displacement64()))
    }

    fn stored(&self, slot: (Register, u64)) -> Origins {
        self.slots.get(&slot).copied().unwrap_or(Origins::OTHER)
    }

    fn get(&self, register: Register) -> Origins {
        let full = register.full_register();
        if full.is_gpr64() { self.registers[full.number()] } else { Origins::OTHER }
    }

    fn set(&mut self, register: Register, origins: Origins) {
        let full = register.full_register();
        if full.is_gpr64() {
            self.registers[full.number()] = origins;
        }
    }
}

/// The set of things that a value may be, over all the paths that lead to an instruction.
#[derive(Clone, Copy, PartialEq)]
struct Origins(u8);

impl Origins {
    const NOTHING: Self = Self(0);
    const STACK: Self = Self(1 << ARGUMENTS);
    const OTHER: Self = Self(2 << ARGUMENTS);

    fn argument(number: u8) -> Self {
        Self(1 << number)
    }

    fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    fn possibly(self) -> impl Iterator<Item = u8> {
        (0..ARGUMENTS as u8).filter(move |number| self.0 & (1 << number) != 0)
    }

    fn surely(self) -> Option<u8> {
        self.possibly().next().filter(|&number| self == Self::argument(number))
    }
}
