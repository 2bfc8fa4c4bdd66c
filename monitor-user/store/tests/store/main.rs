mod crash;
mod evidence;
mod limits;
mod ownership;
mod reading;
mod support;
