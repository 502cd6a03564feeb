name: tight
