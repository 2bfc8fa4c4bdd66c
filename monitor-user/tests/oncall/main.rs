//! The commands that read a store, run as a user would on stores that the real pipeline wrote.

mod lists;
mod review;
mod scene;
mod show;
