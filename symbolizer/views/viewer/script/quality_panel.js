/* The Quality button and its dialog: a verdict on the event shown, and the facts behind it. */

import { byId, element } from './dom.js';
import { formatCount, formatExact, formatShare } from './format.js';
import { TERM_MEANINGS, TOPIC_MEANINGS } from './glossary.js';
import { countSamples, isPoor, listSampleWarnings, warnOfFact } from './quality.js';

/** @import { Model } from './model.js' */
/** @import { Fact } from './profile.js' */
/** @import { SampleCounts } from './quality.js' */

const COUNTED_TERMS = /** @type {const} */ ([
    ['lost', 'Lost'],
    ['truncated', 'Truncated stacks'],
    ['incomplete', 'Incomplete stacks'],
]);
/** These topics count the samples of all events. */
const WHOLE_FILE_TOPICS = ['counters', 'thinned'];

/**
 * @param {string} name
 * @param {string} value
 * @param {string} className
 * @param {string} [meaning]
 */
function factRow(name, value, className, meaning) {
    return [
        element('dt', className, name, element('small', '', meaning ?? '')),
        element('dd', className, value),
    ];
}

/** @param {SampleCounts} counts */
function listCounts(counts) {
    /** @type {(name: string, count: number, className: string) => HTMLElement[]} */
    const row = (name, count, className) => {
        const value = count ? `${formatCount(count)} (${formatShare(count / counts.all)})` : 'none';
        return factRow(name, value, className, TERM_MEANINGS.get(name));
    };
    return element(
        'dl',
        '',
        ...factRow('Samples', formatCount(counts.all), '', TERM_MEANINGS.get('Samples')),
        ...COUNTED_TERMS.flatMap(([kind, name]) =>
            row(name, counts[kind], counts.isWarning(kind) ? 'warning' : ''),
        ),
        ...[...counts.causes]
            .sort((a, b) => b[1] - a[1])
            .flatMap(([cause, count]) => row(cause, count, 'cause')),
    );
}

/**
 * @param {Fact[]} facts
 * @param {Set<Fact>} warnings
 */
function listFacts(facts, warnings) {
    /** @type {HTMLElement[]} */
    const parts = [];
    facts.forEach((fact, index) => {
        const { heading, topic, name, value } = fact;
        if (heading !== facts[index - 1]?.heading) {
            parts.push(
                element('h3', '', heading, element('small', '', TOPIC_MEANINGS.get(topic) ?? '')),
                element('dl', ''),
            );
        }
        const meaning = topic === 'counters' ? TERM_MEANINGS.get(name) : '';
        parts.at(-1)?.append(...factRow(name, value, warnings.has(fact) ? 'warning' : '', meaning));
    });
    return parts;
}

export class QualityPanel {
    /** @param {Model} model */
    constructor(model) {
        this.model = model;
        this.counts = countSamples(model.profile);
        this.shownEvent = -1;
    }

    render() {
        const { filter, profile } = this.model;
        const { events, facts, diff } = profile.header;
        if (this.shownEvent === filter.event) {
            return;
        }
        this.shownEvent = filter.event;
        const event = events[filter.event];
        const sides = this.counts[filter.event].slice(0, diff ? 2 : 1);
        /** @param {number} side */
        const prefix = (side) => (diff ? ['After: ', 'Before: '][side] : '');
        const isSampled = event.unit !== 'count' || event.interval !== 1;
        const sentences = sides.flatMap((counts, side) =>
            listSampleWarnings(counts, isSampled).map((sentence) => prefix(side) + sentence),
        );
        const warnings = new Set();
        for (const fact of facts.filter(({ isWarning }) => isWarning)) {
            const side = Number(fact.isBase);
            const showsLosses = this.counts.some((counts) => counts[side].lost > 0);
            const sentence = warnOfFact(fact, sides[side], showsLosses);
            if (sentence) {
                sentences.push(prefix(side) + sentence);
                warnings.add(fact);
            }
        }
        this.renderVerdict(sides, sentences, isSampled);
        byId('event-facts').replaceChildren(
            ...sides.flatMap((counts, side) => [
                element('h3', '', `${prefix(side)}Samples of ${event.name}`),
                listCounts(counts),
            ]),
        );
        /** @param {boolean} isOfWholeFile */
        const factsThat = (isOfWholeFile) =>
            facts.filter(({ topic }) => WHOLE_FILE_TOPICS.includes(topic) === isOfWholeFile);
        byId('facts').replaceChildren(...listFacts(factsThat(false), warnings));
        byId('file-facts').replaceChildren(...listFacts(factsThat(true), warnings));
    }

    /**
     * @private
     * @param {SampleCounts[]} sides
     * @param {string[]} sentences
     * @param {boolean} isSampled
     */
    renderVerdict(sides, sentences, isSampled) {
        const { name } = this.model.profile.header.events[this.shownEvent];
        const count = sentences.length;
        const fewest = sides.reduce((a, b) => (b.marginPoints > a.marginPoints ? b : a));
        const chance =
            `With ${formatExact(fewest.all, 'samples')}, chance moves a share by ` +
            `${fewest.marginPoints} points at most, 19 times in 20.`;
        const good = ['No sample was lost, and the stacks are whole or nearly all so.'];
        const care = sides.some(isPoor) ? 'Do not rely on the graph of' : 'Take care with';
        byId('verdict').className = count > 0 ? 'warning' : 'good';
        byId('verdict').replaceChildren(
            element('strong', '', count > 0 ? `${care} ${name}.` : `You can rely on ${name}.`),
            ...(count > 0 ? sentences : isSampled ? [...good, chance] : good).map((sentence) =>
                element('p', '', sentence),
            ),
        );
        byId('quality').textContent =
            count > 0 ? `${count} warning${count > 1 ? 's' : ''}` : 'Quality';
        byId('quality').classList.toggle('warning', count > 0);
    }
}
