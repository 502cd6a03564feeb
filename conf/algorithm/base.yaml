name: base
