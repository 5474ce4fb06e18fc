/* What the browser tests share: the program, made-up recordings, and Chromium. */

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { after, test } from 'node:test';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';

const BUILD = process.env.BUILD ?? fileURLToPath(new URL('../../build', import.meta.url));
const PROGRAM = process.env.ASPROF ?? join(BUILD, 'asprof-sys');
const CHROMIUM = process.env.PATH.split(delimiter)
    .flatMap((folder) =>
        ['chromium', 'chromium-browser', 'google-chrome'].map((name) => join(folder, name)),
    )
    .find(existsSync);
const CHROMIUM_FLAGS = [
    '--disable-gpu',
    '--disable-quic',
    '--no-first-run',
    '--disable-background-networking',
    '--disable-component-update',
    '--disable-sync',
];

/** The numbers of frame_kind.h and sample_log.h. */
export const KINDS = { native: 1, kernel: 2, interpreted: 5, compiled: 7, inlined: 8 };
const STATES = { running: 1, runnable: 2, sleeping: 3 };
export const SMALL_WINDOW = { viewport: { width: 1100, height: 650 } };
const START_NS = 1_772_366_400n * 10n ** 9n;

const folder = mkdtempSync(join(tmpdir(), 'asprof-browser-'));
let fileCount = 0;
let browser;
/** Blank, and left by earlier tests. */
const sparePages = [];

after(async () => {
    await browser?.close();
    rmSync(folder, { recursive: true });
});

/** Returns the path of a new file. */
export function writeFile(extension, content) {
    const path = join(folder, `${fileCount++}${extension}`);
    writeFileSync(path, content);
    return path;
}

/**
 * Writes a recording. A sample needs only `frames`, each a name or a name and a kind. A name with a
 * dot is a Java method's. Times are in milliseconds.
 */
export function record(samples) {
    const fields = samples.flatMap((sample) => {
        const {
            frames,
            count = 1,
            weight = count * 1e7,
            event = 'cpu',
            state = 'running',
        } = sample;
        const {
            pid = 100,
            process = 'app.Main',
            tid = 101,
            thread = 'main',
            ms = 0,
            spanMs = 0,
            observed = 0,
        } = sample;
        const unit = event === 'alloc' ? 2 : 1;
        const times = [START_NS + BigInt(ms * 1e6), spanMs * 1e6];
        const frameFields = frames.flatMap((frame) => {
            const [name, kind] = [frame].flat();
            const [method, owner = ''] = name.split('.').reverse();
            return [method, owner, '', '', 0, kind ?? (owner ? KINDS.compiled : KINDS.native)];
        });
        const who = [pid, process, tid, thread, STATES[state]];
        const tags = Object.entries(sample.tags ?? {});
        const amounts = [count, weight, observed, tags.length, ...tags.flat()];
        return [event, unit, ...who, ...times, ...amounts, frames.length, ...frameFields];
    });
    const input = fields.map((field) => `${field}\0`).join('');
    return writeFile(
        '.data',
        execFileSync(join(BUILD, 'make_recording'), { input, maxBuffer: Infinity }),
    );
}

/** Runs `report`, and returns the path of what it wrote. */
export function report(extension, ...options) {
    const path = writeFile(extension, '');
    execFileSync(PROGRAM, ['report', '-f', path, ...options], { stdio: 'pipe' });
    return path;
}

/** Numbers below a limit, the same for the same seed. */
export function seededRandom(seed) {
    let state = seed;
    return (limit) => {
        state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
        return Math.floor((state / 2 ** 32) * limit);
    };
}

/** The context and its pages are used again, because a new one costs as much as a short test. */
async function newPage(settings) {
    const { viewport = { width: 1200, height: 800 }, ...media } = settings;
    browser ??= await chromium.launch({ executablePath: CHROMIUM, args: CHROMIUM_FLAGS });
    const context = browser.contexts()[0] ?? (await browser.newContext({ offline: true }));
    const page = sparePages.pop() ?? (await context.newPage());
    // A page behind another gets one animation frame a second.
    await page.bringToFront();
    await page.setViewportSize(viewport);
    await page.emulateMedia({ reducedMotion: 'reduce', colorScheme: 'light', ...media });
    return page;
}

async function releasePage(page) {
    await page.unrouteAll();
    await page.goto('about:blank');
    await page.mouse.move(0, 0);
    ['pageerror', 'console', 'dialog', 'request'].forEach((name) => page.removeAllListeners(name));
    sparePages.push(page);
}

/** Notes errors (a breach of the security policy is one), dialogs, and any use of the network. */
function collectComplaints(page, complaints) {
    page.on('pageerror', (error) => complaints.push(error.stack));
    page.on('console', (line) => line.type() === 'error' && complaints.push(line.text()));
    page.on('dialog', (dialog) => complaints.push(dialog.message()) && dialog.dismiss());
    page.on(
        'request',
        (request) => /^(file|data|blob):/.test(request.url()) || complaints.push(request.url()),
    );
}

/**
 * A test that gets `open(path, settings)`, which returns the page of one of our files, by its
 * path or its URL, or else a blank page. It fails on any of the `complaints` about our files that
 * it leaves.
 */
export function browserTest(name, body) {
    const missing = !CHROMIUM && 'there is no chromium on PATH';
    test(name, { skip: !process.env.CI && missing }, async (context) => {
        assert.ok(CHROMIUM, missing);
        const complaints = [];
        const pages = [];
        const open = async (path, settings = {}) => {
            const page = await newPage(settings);
            pages.push(page);
            if (path) {
                collectComplaints(page, complaints);
                await page.goto(path.startsWith('file:') ? path : pathToFileURL(path).href);
                await page.locator('#loading').waitFor({ state: 'hidden' });
                // The views learn their sizes, and paint again, in the frame after that.
                await page.evaluate(
                    () =>
                        new Promise((done) =>
                            requestAnimationFrame(() => requestAnimationFrame(done)),
                        ),
                );
            }
            return page;
        };
        try {
            await body(open, { complaints, context });
        } catch (error) {
            await Promise.all(pages.map((page) => page.close()));
            throw error;
        }
        await Promise.all(pages.map(releasePage));
        assert.deepEqual(complaints, []);
    });
}
