// The files that the tenant has uploaded. Each stands where a service does, as `upload:ID`.
import { Notice } from "../base/pane.js";
import { now, startOver, state } from "../base/state.js";
import { formatTime, SECOND } from "../base/time.js";
import { number, post } from "./api.js";

/** @typedef {import("./messages.js").UploadMessage} UploadMessage */
/** @typedef {ReturnType<typeof toUpload>} Upload */

const SERVICE = "adhocprofiles.v1.AdHocProfileService";

/** @type {Upload[]} the newest first */
export let uploads = [];

/** @type {{now: number, listed: Promise<Upload[]>} | undefined} */
let last;

/** @param {UploadMessage} message */
function toUpload({ id, name, uploadedAt, details, notes = [] }) {
  return {
    service: `upload:${id}`,
    name,
    label: `${name} (${formatTime(number(uploadedAt)).slice(0, 19)})`,
    format: details.format,
    expires: number(details.expiresAt),
    types: details.profileTypeIds,
    range: { start: number(details.start) - SECOND, end: number(details.end) + SECOND },
    notes,
  };
}

/** Undefined for a real service. @param {string} service */
export function uploadId(service) {
  return /^upload:([0-9a-f]{32})$/.exec(service)?.[1];
}

/** @param {string} service */
export function uploadOf(service) {
  return uploads.find((upload) => upload.service === service);
}

/** What people call it. @param {string} service */
export function nameOf(service) {
  return uploadOf(service)?.name ?? service;
}

async function fetchUploads() {
  /** @type {{profiles?: UploadMessage[]}} */
  const { profiles = [] } = await post(`${SERVICE}/List`, {});
  return profiles.map(toUpload);
}

/** Brings `uploads` up to date. That fails only if the page is to show one of them. */
export async function listUploads() {
  if (last?.now !== now)
    last = { now, listed: state.tenant.includes("|") ? Promise.resolve([]) : fetchUploads() };
  const asked = last;
  const wanted = [state.service, state.compare && state.baselineService].filter(uploadId);
  try {
    const listed = await asked.listed;
    if (asked === last) uploads = listed;
  } catch (error) {
    if (asked === last) uploads = [];
    if (wanted.length) throw error;
  }
  if (wanted.some((service) => !uploadOf(service)))
    throw new Notice(
      "That file is no longer here",
      "It has been deleted, has expired, or belongs to another tenant.",
      {
        "Show the newest data": () => startOver(),
      },
    );
}

/** @param {File} file @returns {Promise<string>} */
function inBase64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).replace(/^[^,]*,?/, ""));
    reader.onerror = () => reject(new Notice("It cannot be read", `${reader.error?.message}`));
    reader.readAsDataURL(file.slice());
  });
}

/** @param {File} file */
export async function sendUpload(file) {
  const message = { name: file.name, profile: await inBase64(file), maxNodes: 1 };
  return toUpload(await post(`${SERVICE}/Upload`, message));
}

/** @param {Upload} upload */
export function deleteUpload({ service }) {
  return post(`${SERVICE}/Delete`, { id: uploadId(service) });
}
