mod bucket;
mod node;
mod s3;
mod server;
mod sinks;
