// Writes the compressed script and styles, and the licences of what is in them, into the folder
// that the first argument names. build.sh runs it.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { gzipSync } from 'node:zlib';

import { build } from 'esbuild';

const out = process.argv[2];

// What H5Web has no option for. A change that finds nothing to replace fails the build.
const changes = [
  [/JSON\.parse\((?=new TextDecoder)/g, 'parseExact('],
  [/JSON\.stringify\(/g, 'stringifyExact('],
  [/new Set\(\[\s*"npy",\s*"tiff"\s*\]\)/g, 'new Set()'], // downloads that the server would have to make
  [/\(\["npy", "csv"\],/g, '([],'], // its CSV would let a spreadsheet run text as a formula
];

function adapt({ path }) {
  let source = readFileSync(path, 'utf8');
  for (const [pattern, replacement] of changes) {
    if (source.search(pattern) < 0) {
      throw new Error(`${path} does not hold ${pattern}`);
    }
    source = source.replace(pattern, replacement);
  }
  return { contents: `import { parseExact, stringifyExact } from ${JSON.stringify(resolve('exact.js'))};\n${source}` };
}

function licence(folder) {
  const { name, version, license, repository } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const texts = readdirSync(folder)
    .filter((file) => /^(licen[cs]e|copying|notice)/i.test(file))
    .map((file) => readFileSync(join(folder, file), 'utf8').replaceAll('\r', '').trim());
  const text = texts.join('\n\n') || `The package holds no licence text; see ${repository?.url ?? repository}`;
  return `${'='.repeat(80)}\n${name} ${version} (${license ?? 'see below'})\n\n${text}\n`;
}

const { outputFiles, metafile } = await build({
  entryPoints: { app: 'main.jsx' },
  outdir: 'out',
  bundle: true,
  minify: true,
  format: 'esm',
  jsx: 'automatic',
  legalComments: 'eof',
  define: { global: 'globalThis' },
  metafile: true,
  write: false,
  plugins: [{ name: 'adapt', setup: (b) => b.onLoad({ filter: /@h5web[\\/]app[\\/]dist[\\/]index\.js$/ }, adapt) }],
});

for (const { path, contents } of outputFiles) {
  writeFileSync(join(out, `${basename(path)}.gz`), gzipSync(contents, { level: 9 }));
}

const folders = Object.values(metafile.outputs)
  .flatMap(({ inputs }) => Object.keys(inputs))
  .flatMap((input) => input.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []);
const licences = [...new Set(folders.map(licence))].sort();
writeFileSync(join(out, 'licenses.txt'), ['The viewer of h5 contains these packages.\n', ...licences].join('\n'));
