//! The types that the probes share with user space.

#![no_std]

/// Declares structs with a fixed layout, which user space may read from plain bytes.
macro_rules! shared {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy, Debug, Default)]
        #[cfg_attr(feature = "bytemuck", derive(bytemuck::Pod, bytemuck::Zeroable))]
        #[repr(C)]
        $item
    )*};
}

mod config;
pub mod gate;
mod ring;
mod state;

pub use config::*;
pub use ring::*;
pub use state::*;
