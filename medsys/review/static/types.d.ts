// What the server sends. Times are seconds from the start of a file.

type Verdict = "right" | "wrong" | "checked";
type Tab = "browse" | "hits" | "marks" | "train";

interface Interval { start: number; end: number }
interface Mark extends Interval { event: string; file: number; verdict: Verdict; digest?: string }
interface Segment extends Interval { event: string; probability: number }
interface Edit { remove: Mark[]; add: Mark[] }
interface Chosen extends Interval { mark?: Mark; segment?: Segment }

interface Card extends Interval {
  file: number; name: string; folder: string; kind: "sound" | "video" | "photo"; duration: number;
  score?: number; expected?: number; mark?: Mark; outdated?: boolean;
}
interface Listing { cards: Card[]; more?: boolean; note?: string }
interface Facts { playable: boolean; preview: number; band?: number; exponent?: number }
interface EventCounts extends Record<Verdict, number> { name: string }
interface Overview { name: string; files: number; duration: number; revision: string; events: EventCounts[] }

interface Tracks extends Interval {
  lanes: { name: string; peaks: number[] }[]; waiting: [number, number][]; segments: number; error: string;
}
interface Training {
  stage: "idle" | "training" | "suggesting"; activity: string; share: number; error: string;
  round: number; draft: boolean; enough: boolean; advice: string; suggestions: Card[]; known: string[];
  events: { name: string; positives: number; ap: number | null; hits?: number; false_alarms?: number }[];
}

interface Lane { kind: "ruler" | "film" | "sound" | "marks" | "others" | "model" | "detector"; top: number; height: number; track?: number }
