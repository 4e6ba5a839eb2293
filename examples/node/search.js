// Searches a Lookalike server by a picture, and prints each hit with two crops as a line of JSON.
//
//   node search.js HOST:PORT PICTURE
//
// It needs only the .proto files. A server with keys wants one in LOOKALIKE_API_KEY.

import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const [address, picture] = process.argv.slice(2);
if (!picture) {
  console.error("usage: node search.js HOST:PORT PICTURE");
  process.exit(2);
}

const definition = loadSync("lookalike/v1/service.proto", {
  includeDirs: [fileURLToPath(new URL("../../proto", import.meta.url))],
  defaults: true, // Otherwise a field that is 0 is left out.
});
const { Lookalike } = grpc.loadPackageDefinition(definition).lookalike.v1;
const client = new Lookalike(address, grpc.credentials.createInsecure());

const headers = new grpc.Metadata();
if (process.env.LOOKALIKE_API_KEY) {
  headers.set("authorization", `Bearer ${process.env.LOOKALIKE_API_KEY}`);
}

const request = {
  examples: [{ image: readFileSync(picture) }],
  k: 5,
  crop: { shapes: [{ width: 1, height: 1 }, { width: 16, height: 9 }] },
};

client.search(request, headers, { deadline: Date.now() + 60_000 }, (error, reply) => {
  client.close();
  if (error) {
    console.error(error.message);
    process.exitCode = 1;
    return;
  }
  for (const { id, distance, crops } of reply.hits) {
    console.log(JSON.stringify({ id, distance, crops: crops.map((crop) => crop.box) }));
  }
});
