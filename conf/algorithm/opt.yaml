name: opt
