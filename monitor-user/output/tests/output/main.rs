mod sample;
mod screen;
