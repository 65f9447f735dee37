// Usage: loop.cjs CALLS. Calls getuid beneath 20 JavaScript frames, Node's own included.
function down(depth) {
  return depth ? down(depth - 1) + 1 : process.getuid();
}

for (let calls = Number(process.argv[2]); calls > 0; calls--) down(11);
