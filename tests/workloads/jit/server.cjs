// Usage: server.cjs FILE. Prints its port, and answers each request with the file.
const fs = require("node:fs");
const http = require("node:http");

function reply(request, response) {
  response.end(fs.readFileSync(process.argv[2]));
}

const server = http.createServer(reply);
server.listen(0, "127.0.0.1", () => console.log(`${server.address().port}`));
