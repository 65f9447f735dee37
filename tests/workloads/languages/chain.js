// Calls chdir from JavaScript, often enough for it to be compiled on the way.
"use strict";

function inner() {
    process.chdir("/");
}

function outer() {
    inner();
}

for (let i = 0; i < 3000; i++) {
    outer();
}
setTimeout(() => {}, 500); // names are read from the living process
