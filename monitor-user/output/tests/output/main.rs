mod browser;
mod page;
mod sample;
mod screen;
mod script;
mod timeline;
