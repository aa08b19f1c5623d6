// Replaces Sphinx's search. It ranks the sections from search_index.py, and
// lists the best one of each page. Stemmer and stopwords come from Sphinx's language_data.js.
"use strict";

const SEARCH_WEIGHTS = {
  title: 2, heading: 4, headingStart: 3, headingCoverage: 6, term: 7, phrase: 1.5, word: 0.5,
};
const SNIPPET_CHARACTERS = { before: 60, total: 220 };

const Search = {
  setIndex(pages) {
    const query = new URLSearchParams(location.search).get("q")?.trim();
    const isSearchPage = location.pathname.endsWith("/search.html"); // every page loads the index
    if (query && isSearchPage) addEventListener("DOMContentLoaded", () => showResults(query, pages));
  },
};

const stemCache = new Map();

function tokenize(text) {
  return (text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []).map((word) => {
    if (!stemCache.has(word)) stemCache.set(word, new Stemmer().stemWord(word));
    return stemCache.get(word);
  });
}

function countPhrase(tokens, phrase) {
  return tokens.filter((_, start) => phrase.every((word, i) => tokens[start + i] === word)).length;
}

// The score is 0 if a word of the query is in none of the section's text, heading and page title.
function scoreSection(section, title, phrase, words) {
  const [text, heading] = [tokenize(section.text), tokenize(section.heading)];
  const counts = words.map((word) => countPhrase([...title, ...heading, ...text], [word]));
  const phraseCount = countPhrase(text, phrase) + countPhrase(heading, phrase);
  if (counts.includes(0)) return { section, phraseCount, score: 0 };
  let score = SEARCH_WEIGHTS.phrase * Math.log1p(phraseCount);
  for (const count of counts) score += (SEARCH_WEIGHTS.word * Math.log1p(count)) / counts.length;
  if (countPhrase(heading, phrase)) {
    score += SEARCH_WEIGHTS.heading + (section.anchor ? 0 : SEARCH_WEIGHTS.title);
    score += (SEARCH_WEIGHTS.headingCoverage * phrase.length) / heading.length;
    score += SEARCH_WEIGHTS.headingStart * countPhrase(heading.slice(0, phrase.length), phrase);
  } else if (section.terms.some((term) => tokenize(term).join() === phrase.join())) {
    score += SEARCH_WEIGHTS.term;
  }
  return { section, phraseCount, score };
}

function rankPages(query, pages) {
  const phrase = tokenize(query);
  const contentWords = phrase.filter((word) => !stopwords.includes(word));
  const words = contentWords.length ? contentWords : phrase;
  const results = pages.map(({ url, sections }) => {
    const title = sections[0].heading;
    const scored = sections.map((section) => scoreSection(section, tokenize(title), phrase, words));
    const best = scored.reduce((a, b) => (b.score > a.score ? b : a));
    const phraseCount = scored.reduce((total, item) => total + item.phraseCount, 0);
    const score = best.score && best.score + Math.log1p(phraseCount);
    return { url, title, section: best.section, score, words };
  });
  return results.filter((result) => result.score).sort((a, b) => b.score - a.score);
}

function makeSnippet(text, words) {
  const match = [...text.matchAll(/\S+/g)].find((item) => tokenize(item[0]).includes(words[0]));
  const start = text.lastIndexOf(" ", (match?.index ?? 0) - SNIPPET_CHARACTERS.before) + 1;
  const end = start + SNIPPET_CHARACTERS.total;
  return (start ? "… " : "") + text.slice(start, end) + (end < text.length ? " …" : "");
}

function showResults(query, pages) {
  const append = (parent, tag, properties) =>
    parent.appendChild(Object.assign(document.createElement(tag), properties));
  document.querySelectorAll('input[name="q"]').forEach((input) => (input.value = query));
  const results = rankPages(query, pages);
  const container = document.getElementById("search-results");
  const summary = `Pages that match “${query}”: ${results.length}`;
  append(container, "p", { className: "search-summary", textContent: summary });
  const list = append(container, "ul", { className: "search" });
  for (const { url, title, section, words } of results) {
    const item = append(list, "li", {});
    append(item, "a", {
      href: section.anchor ? `${url}#${section.anchor}` : url,
      textContent: section.anchor ? `${title} › ${section.heading}` : title,
    });
    append(item, "p", { className: "context", textContent: makeSnippet(section.text, words) });
  }
}
