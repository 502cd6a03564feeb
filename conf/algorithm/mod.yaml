name: mod
