name: bound
