// The parts of the messages in api/ that the page reads. In its JSON, a 64-bit integer is a
// string, and a field that is zero or empty is left out.

/** @typedef {string | number | undefined} Integer */
/** @typedef {{name: string, value?: string}} Label */
/** @typedef {{inferred?: Integer, baselineInferred?: Integer}} Inferred */
/** @typedef {Inferred & {self?: Integer, total?: Integer, baselineSelf?: Integer, baselineTotal?: Integer}} Cost */
/** @typedef {Inferred & {weight?: Integer, baselineWeight?: Integer}} Weight */
/** @typedef {{names?: string[], levels?: {values?: Integer[], inferred?: Integer[]}[]}} FlameGraph */
/** @typedef {{labels?: Label[], points?: {value?: number, inferred?: number, timestamp: Integer}[]}} Series */
/** @typedef {Cost & {name: string, labels?: Label[], divisor?: number, baselineDivisor?: number, rates?: Cost}} FunctionRow */
/** @typedef {{factor?: number, byService?: boolean}} Scaling */

/**
 * @typedef {object} Coverage
 * @property {Integer} [profiles]
 * @property {Integer} [series]
 * @property {Integer} [firstTime]
 * @property {Integer} [lastTime]
 * @property {number} [seconds]
 * @property {Integer} [removed]
 * @property {boolean} [isLevel]
 * @property {Integer} [unnamed]
 * @property {string[]} [unnamedFiles]
 */

/**
 * @typedef {object} FunctionTable
 * @property {FunctionRow[]} [functions]
 * @property {Integer} [functionsTotal]
 * @property {Integer} [total]
 * @property {Integer} [baselineTotal]
 * @property {Integer} [matchedTotal]
 * @property {Integer} [matchedInferred]
 * @property {Coverage} [coverage]
 * @property {Coverage} [baselineCoverage]
 */

/**
 * @typedef {object} CallGraph
 * @property {(Cost & {name: string})[]} [nodes]
 * @property {(Weight & {caller?: number, callee?: number, direct?: Integer})[]} [edges]
 * @property {Integer} [total]
 * @property {Integer} [baselineTotal]
 */

/**
 * @typedef {object} DetailLists
 * @property {Integer} [selectionTotal]
 * @property {Integer} [baselineSelectionTotal]
 * @property {(Cost & {file?: string, line?: Integer})[]} [lines]
 * @property {(Weight & {name: string})[]} [callers]
 * @property {(Weight & {name: string})[]} [callees]
 * @property {FlameGraph} [callersFlamegraph]
 * @property {FlameGraph} [calleesFlamegraph]
 * @property {FlameGraph} [callersDiff]
 * @property {FlameGraph} [calleesDiff]
 * @property {Scaling} [scaling]
 */

/** @typedef {{labelSelector: string, start?: Integer, end?: Integer}} FindingSide */

/**
 * @typedef {object} Finding
 * @property {string} kind
 * @property {string} [serviceName]
 * @property {string} profileTypeID
 * @property {string} [function]
 * @property {Integer} [since]
 * @property {Integer} [until]
 * @property {Label[]} [labels]
 * @property {string} [tenant]
 * @property {string} [movedFrom]
 * @property {boolean} [withCallees]
 * @property {number} [before]
 * @property {number} [after]
 * @property {number} [afterLow]
 * @property {number} [afterHigh]
 * @property {number} [cost]
 * @property {number} [share]
 * @property {number} [instances]
 * @property {{name?: string, share?: number}[]} [callers]
 * @property {FindingSide} selection
 * @property {FindingSide} baseline
 * @property {boolean} [isLevel]
 */

/**
 * @typedef {object} Examination
 * @property {string} [serviceName]
 * @property {string} profileTypeID
 * @property {string} [tenant]
 * @property {number} [cost]
 * @property {boolean} [isLevel]
 * @property {Integer} [profiles]
 * @property {number} [instances]
 * @property {string} [cannotTell]
 * @property {number} [smallestShare]
 */

/**
 * @typedef {object} UploadMessage
 * @property {string} id
 * @property {string} name
 * @property {Integer} uploadedAt
 * @property {{format: string, expiresAt?: Integer, start: Integer, end: Integer, profileTypeIds: string[]}} details
 * @property {string[]} [notes]
 */

/**
 * @typedef {object} Responses
 * @property {{dataIngested?: boolean, oldestProfileTime?: Integer, newestProfileTime?: Integer}} GetProfileStats
 * @property {{labelsSet?: {labels?: Label[]}[]}} Series
 * @property {{names?: string[]}} LabelNames
 * @property {{names?: string[]}} LabelValues
 * @property {{series?: Series[]}} SelectSeries
 * @property {{flamegraph?: FlameGraph & {total?: Integer}}} SelectMergeStacktraces
 * @property {{flamegraph?: FlameGraph & {leftTicks?: Integer, rightTicks?: Integer}, scaling?: Scaling}} Diff
 * @property {{callGraph?: CallGraph, scaling?: Scaling}} SelectCallGraph
 * @property {FunctionTable} SelectFunctions
 * @property {Cost & DetailLists} SelectFunctionDetails
 * @property {{findings?: Finding[], examined?: Examination[]}} SelectFindings
 */

export {};
