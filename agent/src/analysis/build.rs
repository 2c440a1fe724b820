//! A trace with the indexes that questions about it need.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use bstr::{BStr, BString, ByteSlice};
use samebits_model::Digest;
use samebits_model::step::StepKind;
use samebits_model::text;
use samebits_sandbox::Conditions;
use samebits_sandbox::trace::{Node, Step, Stream, Tick, Trace, What};

use crate::artifacts::relative_name;
use crate::recording::Mover;

/// Steps are named by their index in the trace.
pub struct Build<'a> {
    pub conditions: &'a Conditions,
    pub steps: &'a [Step],
    pub children: Vec<Vec<usize>>,
    /// In the order in which they began.
    writes: HashMap<Node, Vec<Write>>,
    /// Pipes of job tokens, as make and cargo pass around. What is in them tells a step nothing.
    pools: HashSet<Node>,
    /// The node behind each file that the build left, by its name in a report.
    pub results: HashMap<String, Node>,
    /// The other names under which a node was read or left.
    pub names: HashMap<Node, Vec<&'a BString>>,
    to_baseline: Mover,
}

#[derive(Clone, Copy)]
pub struct Write {
    pub step: usize,
    pub at: Tick,
    pub contents: Digest,
}

/// Bytes that a step took from a file or a pipe.
#[derive(Clone, Copy)]
pub struct Input {
    pub node: Node,
    pub at: Tick,
    pub contents: Digest,
    pub is_pipe: bool,
}

pub fn base_name(path: &[u8]) -> &BStr {
    path.rsplit_str("/").next().unwrap_or_default().as_bstr()
}

/// A pool is handed down with both its ends, or has several readers of which one writes too.
fn pools(steps: &[Step], writes: &HashMap<Node, Vec<Write>>) -> HashSet<Node> {
    let (mut pools, mut readers) = (HashSet::new(), HashMap::<Node, HashSet<usize>>::new());
    for (index, step) in steps.iter().enumerate() {
        for (_, stream) in &step.streams {
            if let Stream::Pipe { node, writable: true } = *stream
                && step.streams.iter().any(|(_, other)| *other == Stream::Pipe { node, writable: false })
                && step.streams.iter().all(|(fd, other)| *fd > 2 || other != stream)
            {
                pools.insert(node);
            }
        }
        for access in &step.accesses {
            if let What::Drained { node } = access.what {
                readers.entry(node).or_default().insert(index);
            }
        }
    }
    readers.retain(|node, readers| {
        readers.len() > 1 && writes.get(node).into_iter().flatten().any(|write| readers.contains(&write.step))
    });
    pools.extend(readers.into_keys());
    pools
}

impl<'a> Build<'a> {
    pub fn new(trace: &'a Trace, conditions: &'a Conditions, baseline: &Conditions) -> Self {
        let mut children = vec![Vec::new(); trace.steps.len()];
        let (mut writes, mut names) = (HashMap::<_, Vec<Write>>::new(), HashMap::<_, Vec<_>>::new());
        for (index, step) in trace.steps.iter().enumerate() {
            if let Some(parent) = step.parent.filter(|parent| (*parent as usize) < index) {
                children[parent as usize].push(index);
            }
            for access in &step.accesses {
                if let What::Wrote { node, contents } = access.what {
                    writes.entry(node).or_default().push(Write { step: index, at: access.at, contents });
                }
            }
        }
        writes.values_mut().for_each(|writes| writes.sort_by_key(|write| write.at));
        let read = trace.steps.iter().flat_map(|step| &step.accesses).filter_map(|access| match access.what {
            What::Read { node, .. } => Some((&access.path, node)),
            _ => None,
        });
        for (path, node) in read.chain(trace.written.iter().map(|(path, node)| (path, *node))) {
            if writes.contains_key(&node) && !names.entry(node).or_default().contains(&path) {
                names.entry(node).or_default().push(path);
            }
        }
        let source = Path::new(&conditions.places.source);
        let named = |(path, node): &(BString, Node)| Some((relative_name(&path.to_path_lossy(), source)?, *node));
        let results = trace.written.iter().filter_map(named).collect();
        let to_baseline = Mover::new(&conditions.places, &baseline.places);
        Self {
            conditions,
            steps: &trace.steps,
            children,
            pools: pools(&trace.steps, &writes),
            writes,
            results,
            names,
            to_baseline,
        }
    }

    pub fn parent(&self, step: usize) -> Option<usize> {
        self.steps[step].parent.map(|parent| parent as usize).filter(|parent| *parent < step)
    }

    /// From the parent upwards.
    pub fn ancestors(&self, step: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.parent(step), |step| self.parent(*step))
    }

    /// The nearest step that is, or started, each of `steps`.
    pub fn common_ancestor(&self, steps: impl Iterator<Item = usize>) -> Option<usize> {
        steps.reduce(|mut left, mut right| {
            // A parent starts before its children.
            while left != right {
                (left, right) = (left.min(right), self.parent(left.max(right)).unwrap_or(left.min(right)));
            }
            left
        })
    }

    /// The step and all that it started, in the order in which they started.
    pub fn subtree(&self, step: usize) -> Vec<usize> {
        let mut steps = vec![step];
        let mut next = 0;
        while let Some(step) = steps.get(next) {
            steps.extend_from_slice(&self.children[*step]);
            next += 1;
        }
        steps.sort_unstable();
        steps
    }

    pub fn writes(&self, node: Node) -> &[Write] {
        self.writes.get(&node).map_or(&[], Vec::as_slice)
    }

    pub fn outputs(&self, step: usize) -> impl Iterator<Item = (Node, Digest)> {
        self.steps[step].accesses.iter().filter_map(|access| match access.what {
            What::Wrote { node, contents } => Some((node, contents)),
            _ => None,
        })
    }

    /// The modification times that the step gave to files.
    pub fn stamps(&self, step: usize) -> impl Iterator<Item = i64> {
        self.steps[step].accesses.iter().filter_map(|access| match access.what {
            What::Stamped { mtime } => Some(mtime),
            _ => None,
        })
    }

    /// The modification times that the step found, each with its file's path as the baseline would have it.
    pub fn times_seen(&self, step: usize) -> impl Iterator<Item = (BString, i64)> {
        self.steps[step].accesses.iter().filter_map(|access| match &access.what {
            What::Read { meta, .. } | What::Looked { meta } | What::Listed { meta, .. } => {
                Some((self.at_baseline(&access.path), meta.mtime))
            }
            _ => None,
        })
    }

    /// Whether the step gave a file a time that it had not found on any.
    pub fn makes_up_times(&self, step: usize) -> bool {
        let seen: HashSet<i64> = self.times_seen(step).map(|(_, mtime)| mtime).collect();
        self.stamps(step).any(|mtime| !seen.contains(&mtime))
    }

    pub fn inputs(&self, step: usize) -> impl Iterator<Item = Input> {
        self.steps[step].accesses.iter().filter_map(move |access| match access.what {
            What::Read { node, contents, .. } => Some(Input { node, at: access.at, contents, is_pipe: false }),
            What::Drained { node } if !self.pools.contains(&node) => {
                let contents = match self.writes(node) {
                    [only] => only.contents,
                    writes => Digest::of(&writes.iter().flat_map(|write| write.contents.0).collect::<Vec<u8>>()),
                };
                Some(Input { node, at: access.at, contents, is_pipe: true })
            }
            _ => None,
        })
    }

    /// The steps that had put bytes into an input by the time it was read.
    pub fn writers(&self, input: Input) -> impl Iterator<Item = &Write> {
        self.writes(input.node).iter().filter(move |write| input.is_pipe || write.at < input.at)
    }

    /// Text as the baseline would have it: with its places, and without the names of temporary files.
    pub fn normal(&self, text: &[u8]) -> BString {
        let text = self.to_baseline.text(text);
        let mut parts = text.split_str("/tmp/");
        let mut normal = BString::from(parts.next().unwrap_or_default());
        for part in parts {
            normal.extend_from_slice(b"/tmp/");
            normal.extend_from_slice(&part[part.find_byteset(b"/ ,:").unwrap_or(part.len())..]);
        }
        normal
    }

    /// A path as the baseline would have it.
    pub fn at_baseline(&self, path: &[u8]) -> BString {
        self.to_baseline.text(path)
    }

    pub fn command(&self, step: usize) -> Vec<BString> {
        let mut words: Vec<BString> = self.steps[step].argv.iter().map(|argument| self.normal(argument)).collect();
        // `env` reorders `PATH`, so that `/usr/bin/dh` is found as `/bin/dh`.
        if let Some(program) = words.first_mut().filter(|it| it.starts_with(b"/bin/") || it.starts_with(b"/sbin/")) {
            program.splice(..0, *b"/usr");
        }
        words
    }

    /// The step as a report shows it.
    pub fn describe(&self, index: usize) -> samebits_model::step::Step {
        let step = &self.steps[index];
        let source = Path::new(&self.conditions.places.source);
        let inside = |path: &BString| relative_name(&path.to_path_lossy(), source);
        // A program found on PATH goes by the name that it was asked for.
        let asked = step.argv.first().filter(|name| base_name(name) == base_name(&step.program));
        let program = inside(&step.program).unwrap_or_else(|| text::name(asked.unwrap_or(&step.program)));
        let mut chain: Vec<String> =
            self.ancestors(index).map(|step| text::name(base_name(&self.steps[step].path))).collect();
        chain.reverse();
        chain.dedup();
        let argv = step
            .argv
            .iter()
            .take(256)
            .map(|argument| argument[..argument.len().min(1024)].to_str_lossy().into())
            .collect();
        let cwd = inside(&step.cwd).unwrap_or_else(|| text::name(&step.cwd));
        let cwd = if cwd.is_empty() { ".".to_owned() } else { cwd };
        let own = matches!(super::candidates::kind(self, index), StepKind::Made | StepKind::Script);
        samebits_model::step::Step { program, argv, cwd, chain, identity: step.identity, own }
    }
}
