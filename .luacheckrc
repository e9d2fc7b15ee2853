-- What Redis gives a script: Lua 5.1 without files or modules, and a few libraries of its own.
std = 'lua51'
not_globals = {'debug', 'dofile', 'io', 'loadfile', 'module', 'os', 'package', 'print', 'require'}
read_globals = {'ARGV', 'KEYS', 'bit', 'cjson', 'cmsgpack', 'redis', 'struct'}
max_line_length = 120
