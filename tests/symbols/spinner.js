// Spends a second of CPU time in two functions that the JIT compiles.
function inner(seed) {
    for (let i = 0; i < 100000; i++)
        seed = (seed * 31 + i) | 0;
    return seed;
}

function outer() {
    let seed = 1;
    for (const start = process.cpuUsage(); process.cpuUsage(start).user < 1e6;)
        seed = inner(seed);
    return seed;
}

console.log(process.pid, outer());
