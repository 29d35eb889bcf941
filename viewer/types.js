// The shapes of what the server sends. A view is one kind of report, such as hotspots; docs/commands.md has
// the fields of its rows. About describes one result, and Site the server. A range is a span of time that the
// program marks through NVTX or ITT. A track is one thread in the timeline, and a lane is one line of its
// ranges.

/** @typedef {Record<string, any>} Row */

/**
 * @typedef {object} View
 * @property {string} name
 * @property {string} summary
 * @property {string} tab The title of its tab, if it is to have one that is drawn from its columns.
 * @property {DeclaredColumn[]} columns Those that have a heading, and do not depend on the query.
 */

/**
 * @typedef {object} DeclaredColumn
 * @property {string} name
 * @property {string} heading
 * @property {"text" | "number" | "count" | "seconds" | "bytes" | "metric" | "moment" | "frames"} type
 */

/**
 * @typedef {object} Report
 * @property {string} unit
 * @property {Row} totals
 * @property {number} whole The metric's total.
 * @property {number} idle The part of `whole` that is waits of idle threads. Percentages leave it out.
 * @property {number} left_out
 * @property {DeclaredColumn[]} [columns] If they were asked for.
 * @property {Row[]} rows
 * @property {Row[]} [instances]
 * @property {Row[]} [ranges]
 * @property {{code: string, message: string}[]} warnings
 */

/**
 * @typedef {object} About
 * @property {string} name
 * @property {string} command
 * @property {string} folder
 * @property {string} host
 * @property {string} python
 * @property {number} kept_from_s What came before has been discarded.
 * @property {number} elapsed_s
 * @property {number} range_count
 * @property {boolean} has_waits
 * @property {boolean} has_memory
 * @property {boolean} complete
 * @property {string[]} ranks
 * @property {string[]} hosts
 * @property {string[]} threads
 * @property {string[]} modules
 * @property {string[]} packages
 * @property {string[]} ranges
 * @property {string[]} counters
 * @property {{pid: number, name: string}[]} processes
 */

/**
 * @typedef {object} Site
 * @property {boolean} can_record
 * @property {string} read_only_because
 * @property {View[]} views
 * @property {string} folder
 * @property {{name: string, bytes: number, written_unix_s: number}[]} results
 */

/**
 * @typedef {object} Process
 * @property {number} pid
 * @property {string} user
 * @property {string} command
 * @property {number} cpu_s
 * @property {number} resident_bytes
 * @property {boolean} is_python
 */

/** @typedef {[start: number, end: number, label: number, count: number, payload?: string]} Piece One range, or a run of very short ones. */

/**
 * @typedef {object} Track
 * @property {number} id
 * @property {number} pid
 * @property {number} tid
 * @property {string} thread
 * @property {string} process
 * @property {string} host
 * @property {number | null} rank
 * @property {number} start_s
 * @property {number} end_s
 * @property {Record<string, number[]>} states Percentages of each bin.
 * @property {Row[]} waits
 * @property {{marks: boolean, pieces: Piece[]}[]} lanes
 * @property {number} hidden_lanes
 */

/**
 * @typedef {object} Tracks
 * @property {number} start_s
 * @property {number} end_s
 * @property {number} bin_s
 * @property {number} left_out
 * @property {Track[]} tracks
 * @property {{name: string, domain: string, range: number, color: number}[]} labels
 */

/** @typedef {Record<string, string | number | string[] | null | undefined>} Parameters Null removes one. */

export {};
