name: const
