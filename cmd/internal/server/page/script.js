// Keeps the page current, and copies a fix. The service renders everything: this script fetches the page's own address again,
// and changes only the nodes that differ, so that the reader keeps their place.
"use strict";

const refreshInterval = 5000;
const answerLimit = 10000;
const typingPause = 150;
const root = document.documentElement;

// An address may have been typed with a password, which fetch refuses, so it is put together from its parts.
const ownAddress = () => location.origin + location.pathname + location.search;

// ---- Carrying a new page into the open one

// keyOf identifies a node among its siblings. Nodes with the same key are paired in order.
const keyOf = (node) => `${node.nodeName} ${node.id || node.dataset?.key || ""}`;

// expanded remembers the rows that the reader has opened or closed, for when the filter has hidden one and shows it again.
const expanded = new Map();
document.addEventListener("toggle", ({ target }) => target.id && expanded.set(target.id, target.open), true);

function update(node, wanted) {
  if (node.nodeType === Node.TEXT_NODE) {
    updateText(node, wanted.data);
  } else if (node.nodeType === Node.ELEMENT_NODE && !node.matches("input, script, [data-owned-by-script]")) {
    for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
      const value = wanted.getAttribute(name);
      if (name === "open" || value === node.getAttribute(name)) continue;
      if (value === null) node.removeAttribute(name);
      else node.setAttribute(name, value);
    }
    updateChildren(node, wanted);
  }
}

// updateText replaces only the characters that differ, so that a selection of the others stays.
function updateText(node, text) {
  const old = node.data;
  if (old === text) return;
  const shortest = Math.min(old.length, text.length);
  let start = 0;
  let end = 0;
  while (start < shortest && old[start] === text[start]) start++;
  while (start + end < shortest && old.at(-1 - end) === text.at(-1 - end)) end++;
  node.replaceData(start, old.length - start - end, text.slice(start, text.length - end));
}

function updateChildren(parent, wantedParent) {
  const unused = new Map();
  for (const child of parent.childNodes) {
    if (!unused.has(keyOf(child))) unused.set(keyOf(child), []);
    unused.get(keyOf(child)).push(child);
  }
  const children = [...wantedParent.childNodes].map((wanted) => {
    const existing = unused.get(keyOf(wanted))?.shift();
    if (existing) update(existing, wanted);
    else if (expanded.has(wanted.id)) wanted.open = expanded.get(wanted.id);
    return existing ?? wanted;
  });
  for (const child of [...unused.values()].flat()) child.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else move(child, () => parent.insertBefore(child, next));
  }
}

// move gives back the focus and the selection, which a node loses when it is moved.
function move(node, insert) {
  const focused = document.activeElement;
  const selection = getSelection();
  const ends = [selection.anchorNode, selection.anchorOffset, selection.focusNode, selection.focusOffset];
  const holdsSelection = node.contains(selection.anchorNode) || node.contains(selection.focusNode);
  insert();
  if (node.contains(focused)) focused.focus({ preventScroll: true });
  if (holdsSelection) selection.setBaseAndExtent(...ends);
}

// keepingPlace makes a change, and then scrolls so that what the reader was looking at is where it was. That is the focused
// or selected element if it is in view, and otherwise most of what is in view. The top of the page stays the top, since a
// new failure appears there.
function keepingPlace(change) {
  const inView = (element) => {
    const box = element?.getBoundingClientRect();
    return box?.height > 0 && box.top >= 0 && box.top < innerHeight && element !== document.body && !element.closest("#bar");
  };
  const held = [getSelection().anchorNode?.parentElement, document.activeElement].find(inView);
  const landmarks = held ? [held] : [...document.querySelectorAll("main :is(summary, p, pre, tr, li)")].filter(inView);
  const tops = new Map(landmarks.map((element) => [element, element.getBoundingClientRect().top]));
  const wasAtTop = scrollY === 0;
  change();
  const shifts = landmarks.filter((element) => element.isConnected)
    .map((element) => element.getBoundingClientRect().top - tops.get(element))
    .sort((a, b) => a - b);
  const median = shifts[shifts.length >> 1];
  if (median && !wasAtTop) scrollBy(0, median);
}

// ---- Asking the service

let timer;
let newestRequest = 0;

async function refresh({ keepPlace = true } = {}) {
  clearTimeout(timer);
  const request = ++newestRequest;
  const { page, problem } = await fetchPage();
  if (request !== newestRequest) return;
  timer = setTimeout(refresh, refreshInterval);
  if (!page) {
    keepingPlace(() => showLost(problem));
  } else if (page.documentElement.dataset.version !== root.dataset.version) {
    location.reload(); // the service was upgraded, and the page needs its new style and script
  } else if (keepPlace) {
    keepingPlace(() => show(page));
  } else {
    show(page);
  }
}

async function fetchPage() {
  try {
    const answer = await fetch(ownAddress(), { signal: AbortSignal.timeout(answerLimit) });
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    // A proxy may answer with a page of its own, such as a login form.
    if (page.getElementById("as-of")) return { page };
    return { problem: answer.ok ? "Something else answers in its place." : `The answer is HTTP ${answer.status}.` };
  } catch {
    return { problem: "It does not answer." };
  }
}

function show(page) {
  updateChildren(document.body, page.body);
  document.title = page.title;
  document.getElementById("lost").textContent = "";
  root.className = "has-script is-current";
}

function showLost(problem) {
  const asOf = document.getElementById("as-of").textContent;
  const message = `This page has lost the service. ${problem} What you see is from ${asOf}, and may no longer be true. It keeps trying.`;
  const banner = document.getElementById("lost");
  if (banner.textContent !== message) banner.textContent = message;
  document.title = "Lost the service · rollcall";
  root.className = "has-script is-lost";
}

// ---- The filter

function applyFilter(event) {
  event.preventDefault();
  const fields = [...new FormData(event.target.closest("form"))].filter(([, value]) => value);
  const address = new URL(document.URL);
  address.search = new URLSearchParams(fields);
  history.replaceState(null, "", address);
  clearTimeout(timer);
  newestRequest++; // an answer that is on its way is for the old filter
  timer = setTimeout(refresh, typingPause, { keepPlace: false });
}

// ---- Copying

async function copy(button) {
  const block = button.previousElementSibling;
  let isCopied = true;
  try {
    await navigator.clipboard.writeText(block.textContent);
  } catch {
    // Over plain HTTP there is no clipboard API, except on loopback.
    getSelection().selectAllChildren(block);
    document.addEventListener("copy", (event) => {
      event.clipboardData.setData("text/plain", block.textContent);
      event.preventDefault();
    }, { once: true });
    isCopied = document.execCommand("copy");
  }
  const announcement = document.getElementById("announcement");
  button.textContent = announcement.textContent = isCopied ? "Copied" : "Not copied";
  setTimeout(() => {
    button.textContent = "Copy";
    announcement.textContent = "";
  }, 2000);
}

root.className = "has-script is-current";
timer = setTimeout(refresh, refreshInterval);
document.addEventListener("input", applyFilter);
document.addEventListener("submit", applyFilter);
document.addEventListener("click", ({ target }) => target.matches(".copy") && copy(target));
// A browser slows the timers of a tab that is out of sight, and stops them while the machine sleeps.
document.addEventListener("visibilitychange", () => document.hidden || refresh());
addEventListener("online", () => refresh());
