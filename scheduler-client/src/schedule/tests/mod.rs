mod dependencies;
mod timer;
