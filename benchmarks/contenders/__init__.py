"""The programs that `steps` compares. Each is a process that runs turns when it is told to."""
