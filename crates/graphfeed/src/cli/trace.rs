//! Records tracing spans as a timeline in Chrome's trace event format, which Perfetto opens.

use std::{
    collections::BTreeMap,
    fmt::Debug,
    io::{self, Write},
    sync::{
        Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    thread,
    time::Instant,
};

use serde_json::json;
use tracing::{
    Subscriber,
    field::{Field, Visit},
    span::{Attributes, Id},
};
use tracing_subscriber::{
    Layer,
    filter::{LevelFilter, filter_fn},
    layer::Context,
    registry::LookupSpan,
};

/// About 30 MB of timeline, and 20 MiB of memory until it is written.
const MOST_SPANS: usize = 200_000;

/// Set once recording starts. The subscriber is installed before the arguments are known.
static TIMELINE: OnceLock<Mutex<Timeline>> = OnceLock::new();

#[derive(Default)]
struct Timeline {
    spans: Vec<(Opened, Instant)>,
    threads: BTreeMap<u32, String>,
    left_out: usize,
}

struct Opened {
    name: String,
    at: Instant,
    thread: u32,
    epoch: u64,
    step: u64,
    /// Whether it is async. Such spans overlap, so they cannot lie on a thread's track.
    waits: bool,
}

impl Visit for Opened {
    fn record_str(&mut self, field: &Field, value: &str) {
        if field.name() == "name" {
            self.name = value.into();
        }
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        match field.name() {
            "epoch" => self.epoch = value,
            "step" => self.step = value,
            _ => {}
        }
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.waits |= field.name() == "waits" && value;
    }

    fn record_debug(&mut self, _: &Field, _: &dyn Debug) {}
}

struct Recorder;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Recorder {
    fn on_new_span(&self, attributes: &Attributes, id: &Id, context: Context<S>) {
        let (name, at) = (attributes.metadata().name().into(), Instant::now());
        let thread = THREAD.with(|&number| number);
        let mut opened = Opened { name, at, thread, epoch: 0, step: 0, waits: false };
        attributes.record(&mut opened);
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(opened);
        }
    }

    fn on_close(&self, id: Id, context: Context<S>) {
        let Some(opened) = context.span(&id).and_then(|span| span.extensions_mut().remove()) else {
            return;
        };
        let (closed, mut timeline) = (Instant::now(), timeline());
        match timeline.spans.len() < MOST_SPANS {
            true => timeline.spans.push((opened, closed)),
            false => timeline.left_out += 1,
        }
    }
}

thread_local! {
    static THREAD: u32 = {
        static THREADS: AtomicU32 = AtomicU32::new(1);
        let number = THREADS.fetch_add(1, Relaxed);
        timeline().threads.insert(number, thread::current().name().unwrap_or("thread").into());
        number
    };
}

fn timeline() -> MutexGuard<'static, Timeline> {
    TIMELINE.get_or_init(Mutex::default).lock().unwrap_or_else(PoisonError::into_inner)
}

/// A layer that costs nothing until [`start`].
pub(super) fn layer<S: Subscriber + for<'a> LookupSpan<'a>>() -> impl Layer<S> {
    let is_wanted = filter_fn(|site| {
        TIMELINE.get().is_some() && site.is_span() && site.target().starts_with("graphfeed")
    });
    Recorder.with_filter(is_wanted.with_max_level_hint(LevelFilter::DEBUG))
}

/// Records the spans from now on.
pub(super) fn start() {
    drop(timeline());
    tracing::callsite::rebuild_interest_cache();
}

/// Writes the spans that have ended.
pub(super) fn write(out: &mut impl Write) -> io::Result<()> {
    let Timeline { spans, threads, left_out } = std::mem::take(&mut *timeline());
    if left_out > 0 {
        tracing::warn!("the trace has the first {MOST_SPANS} spans, and leaves out {left_out}");
    }
    let origin = spans.iter().map(|(opened, _)| opened.at).min().unwrap_or_else(Instant::now);
    let micros = |at: Instant| (at - origin).as_nanos() as f64 / 1e3;
    let process =
        json!({"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "graphfeed"}});
    write!(out, "{{\"traceEvents\":[\n{process}")?;
    let mut emit = |event: serde_json::Value| write!(out, ",\n{event}");
    for (tid, name) in threads {
        emit(
            json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": tid, "args": {"name": name}}),
        )?;
    }
    for (id, (Opened { name, at, thread, epoch, step, waits }, closed)) in spans.iter().enumerate()
    {
        let mut event = json!({"ph": "X", "cat": "loader", "name": name, "pid": 1, "tid": thread,
            "ts": micros(*at), "args": {"epoch": epoch, "step": step}});
        if *waits {
            (event["ph"], event["id"]) = ("b".into(), id.into());
            emit(event.clone())?;
            (event["ph"], event["ts"]) = ("e".into(), micros(*closed).into());
        } else {
            event["dur"] = micros(origin + (*closed - *at)).into();
        }
        emit(event)?;
    }
    writeln!(out, "\n]}}")
}
