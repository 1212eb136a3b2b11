// Talking to the server, and small helpers. Text only ever enters the page as text.
"use strict";

const $ = (id) => document.getElementById(id);
const token = new URLSearchParams(location.search).get("token");

function address(path, query = {}) {
  return `${path}?${new URLSearchParams({ ...query, token })}`;
}

function mediaAddress(card, what) {
  return address(`files/${card.file}/${what}`, { start: card.start, end: card.end });
}

async function ask(path, query, options) {
  const response = await fetch(address(path, query), options).catch(() => null);
  if (!response || response.status === 403) {
    throw new Error("medsys serve has stopped. Start it again and open the address that it prints");
  }
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail[0]?.msg ?? answer.detail);
  return answer;
}

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function clock(seconds, decimals = 0) {
  const [integer, ...fraction] = seconds.toFixed(decimals).split(".");
  const whole = Number(integer);
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const pad = (number) => String(number).padStart(2, "0");
  return [`${hours ? `${hours}:${pad(minutes)}` : minutes}:${pad(whole % 60)}`, ...fraction].join(".");
}

function span(card) {
  if (card.kind === "photo") return "";
  const decimals = [2, 0.2, 0.02].filter((length) => card.end - card.start < length).length;
  return `${clock(card.start, decimals)}–${clock(card.end, decimals)}`;
}

function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}
