/* The findings of `-o summary`, as lines that each say where in the graph they are. */

import { formatAmount, formatCount } from './format.js';

/**
 * The part of the summary's JSON that the page uses. docs/reference/reports.md describes it.
 * @typedef {{percent: number, cores?: number, threads?: number}} Portion
 * @typedef {string | null} Maybe
 * @typedef {object} Summary
 * @property {string} event
 * @property {'samples' | 'total'} shares_of
 * @property {number} [cores]
 * @property {number} [threads]
 * @property {number} [idle_threads]
 * @property {{pool: Maybe}[]} [idle_pools]
 * @property {(Portion & {name: Maybe, processes: number, hottest: Maybe})[]} processes
 * @property {Record<string, number>} [split]
 * @property {Record<string, number>} [states]
 * @property {(Portion & {process: Maybe, pool: Maybe, state: string, activity: Maybe, call: Maybe,
 *     site: Maybe})[]} [waits]
 * @property {(Portion & {method: string, depth: number, approximate: boolean})[]} hot_paths
 * @property {(Portion & {name: string, inside: Maybe, caller: Maybe, caller_percent: number,
 *     approximate: boolean})[]} leaves
 * @property {{cause: string, count: number, duration_ns: number, description: Maybe}[]} [stalls]
 * @property {{margin_points: number}} trust
 *
 * @typedef {object} Lead Which samples a finding is about, in the summary's names.
 * @property {Maybe} [process]
 * @property {Maybe} [pool]
 * @property {string} [state]
 * @property {Maybe[]} [calls] Each calls the next, directly or not. Its place is at the last.
 * @property {Maybe[]} [rivals] A path that has one of these before its end is another finding's.
 * @property {'samples' | 'total'} [measure]
 * @property {boolean} [isScattered] Whether the last is likely to have many places.
 * @property {string} [search]
 * @property {'stalls'} [view]
 *
 * @typedef {object} Finding
 * @property {number} percent
 * @property {string} [amount] Shown in its place.
 * @property {string} name
 * @property {[string, string][]} [details] Each some words, and the name that follows them.
 * @property {string} [note] A sentence below the name.
 * @property {number} [depth]
 * @property {boolean} [approximate]
 * @property {Lead} [lead]
 */

const LEAST_FINDING_PERCENT = 0.5;
const MOST_FINDINGS = 6;
/** A caller that has less of its leaf is said to be one of several. */
const SOLE_CALLER_PART = 0.9;

/** @type {Record<string, {name: string, lead?: Lead}>} */
const SPLIT_PARTS = {
    application: { name: 'Application' },
    jit: { name: 'JIT compiler', lead: { calls: ['CompileBroker::compiler_thread_loop'] } },
    gc: {
        name: 'Garbage collection',
        lead: {
            search: '(Worker|ConcurrentGC|GCTask)Thread::run|GangWorker::run|VM_.*(Collect|GC)',
        },
    },
    jvm: { name: 'Other JVM work' },
    native: { name: 'Native code' },
    kernel: { name: 'Kernel', lead: { search: '_[k]' } },
    unknown: { name: 'Not known' },
};

/** @type {Record<string, {name: string, lead?: Lead}>} */
const STATE_PARTS = {
    running: { name: 'Running', lead: { state: 'running' } },
    runnable: { name: 'Waiting for a CPU', lead: { state: 'runnable' } },
    sleeping: { name: 'Sleeping', lead: { state: 'sleeping' } },
    unknown: { name: 'Not known', lead: { state: 'not known' } },
};

/**
 * @param {Record<string, number> | undefined} percents
 * @param {typeof SPLIT_PARTS} parts
 * @returns {Finding[]}
 */
function listParts(percents, parts) {
    return Object.entries(percents ?? {})
        .map(([key, percent]) => ({ percent, ...(parts[key] ?? { name: key }) }))
        .sort((a, b) => b.percent - a.percent);
}

/**
 * @param {[string, Maybe][]} details
 * @returns {[string, string][]}
 */
function namedDetails(...details) {
    return details.flatMap(([words, name]) => (name ? [[words, name]] : []));
}

/**
 * @param {Summary} summary
 * @returns {Finding[]}
 */
function listProcesses({ processes }) {
    return processes.map(({ name, percent, processes: count, hottest }) => ({
        percent,
        name: `${name ?? '(unknown)'}${count > 1 ? ` (${formatCount(count)} processes)` : ''}`,
        details: namedDetails(['most in', hottest]),
        lead: { process: name },
    }));
}

/**
 * @param {Summary} summary
 * @returns {Finding[]}
 */
function listWaits({ waits = [] }) {
    return waits.map(({ percent, process, pool, state, activity, call, site }) => ({
        percent,
        name: state === 'runnable' ? STATE_PARTS.runnable.name : (activity ?? state),
        details: namedDetails(
            ['in', call ?? site],
            ['from', call && site],
            ['on', pool],
            ['of', process],
        ),
        lead: {
            process,
            pool,
            state,
            calls: [site, call],
            rivals: waits.filter((other) => other.site === site).map((other) => other.call),
        },
    }));
}

/**
 * @param {Summary} summary
 * @returns {Finding[]}
 */
function listHotPaths({ hot_paths: paths, processes }) {
    /** @type {string[]} */
    const calls = [];
    return paths.map(({ method, depth, percent, approximate }) => {
        calls.splice(depth, Infinity, method);
        const lead = {
            process: processes.at(0)?.name,
            calls: [...calls],
            rivals: paths.map((other) => other.method),
        };
        return { percent, name: method, depth, approximate, lead };
    });
}

/**
 * @param {Summary} summary
 * @returns {Finding[]}
 */
function listLeaves({ leaves }) {
    return leaves.map((leaf) => {
        const { name, percent, approximate, inside, caller } = leaf;
        const from = leaf.caller_percent < SOLE_CALLER_PART * percent ? 'most from' : 'from';
        const lead = { calls: [caller, inside ?? name], isScattered: !inside };
        return { percent, name, approximate, details: namedDetails([from, caller]), lead };
    });
}

/**
 * @param {Summary} summary
 * @returns {Finding[]}
 */
function listStalls({ stalls = [] }) {
    return stalls.slice(0, MOST_FINDINGS).map(({ cause, count, duration_ns: ns, description }) => ({
        percent: 0,
        amount: formatAmount(ns, 'ns'),
        name: count > 1 ? `${cause}, ${formatCount(count)} times` : cause,
        note: description ?? '',
        lead: { view: 'stalls' },
    }));
}

/**
 * Each heading with its findings, in the summary's order.
 * @param {Summary} summary
 */
export function listFindings(summary) {
    const { split, states, processes } = summary;
    const stalls = { heading: 'Stalls', findings: listStalls(summary) };
    if (summary.event === 'stalls') {
        return stalls.findings.length > 0 ? [stalls] : [];
    }
    /** @param {Finding[]} findings */
    const largest = (findings) =>
        findings.filter(({ percent }) => percent >= LEAST_FINDING_PERCENT).slice(0, MOST_FINDINGS);
    // Samples of CPU or wall time all weigh the same, so either measure shows their shares.
    const measure =
        (summary.cores ?? summary.threads) === undefined ? summary.shares_of : undefined;
    /** @type {(finding: Finding) => Finding} */
    const withMeasure = (finding) => ({
        ...finding,
        lead: finding.lead && { ...finding.lead, measure },
    });
    const leaves = states ? 'Hottest leaves, while running' : split ? 'Hottest leaves' : 'Classes';
    const owner = processes.at(0)?.name;
    return [
        { heading: 'Processes', findings: largest(listProcesses(summary)) },
        { heading: 'Waits', findings: largest(listWaits(summary)) },
        { heading: owner ? `Hot paths of ${owner}` : 'Hot paths', findings: listHotPaths(summary) },
        states
            ? { heading: 'States', findings: largest(listParts(states, STATE_PARTS)) }
            : { heading: 'What was running', findings: largest(listParts(split, SPLIT_PARTS)) },
        { heading: leaves, findings: largest(listLeaves(summary)) },
        stalls,
    ]
        .filter(({ findings }) => findings.length > 0)
        .map(({ heading, findings }) => ({ heading, findings: findings.map(withMeasure) }));
}

/**
 * How much there was in all, and what the shares leave out.
 * @param {Summary} summary
 */
export function describeLoad({ cores, threads, idle_threads: idle, idle_pools: pools }) {
    return [
        cores !== undefined && `${cores.toFixed(2)} cores on average.`,
        threads !== undefined && `${formatCount(Math.round(threads))} threads on average.`,
        pools?.length &&
            `Shares leave out the ${idle ? formatCount(Math.round(idle)) : 'threads'} that were idle.`,
    ]
        .filter(Boolean)
        .join(' ');
}
