//! A max-heap of vertices whose keys can change.

const ABSENT: u32 = u32::MAX;

pub(super) struct Heap {
    entries: Vec<(f32, u32)>,
    places: Vec<u32>,
}

impl Heap {
    /// An empty heap for vertices below `vertices`.
    pub fn new(vertices: usize) -> Self {
        Self { entries: Vec::with_capacity(vertices), places: vec![ABSENT; vertices] }
    }

    /// Replaces the content.
    pub fn fill(&mut self, keyed: impl Iterator<Item = (usize, f32)>) {
        self.entries.clear();
        self.places.fill(ABSENT);
        for (vertex, key) in keyed {
            self.places[vertex] = self.entries.len() as u32;
            self.entries.push((key, vertex as u32));
        }
        (0..self.entries.len() / 2).rev().for_each(|place| self.sink(place, self.entries[place]));
    }

    pub fn peek(&self) -> Option<usize> {
        self.entries.first().map(|entry| entry.1 as usize)
    }

    pub fn pop(&mut self) -> Option<usize> {
        let top = self.peek()?;
        let last = self.entries.pop()?;
        if !self.entries.is_empty() {
            self.sink(0, last);
        }
        self.places[top] = ABSENT;
        Some(top)
    }

    /// Does nothing if the vertex is not in the heap.
    #[inline]
    pub fn update(&mut self, vertex: usize, key: f32) {
        let place = self.places[vertex] as usize;
        match self.entries.get(place) {
            Some(entry) if key > entry.0 => self.rise(place, (key, vertex as u32)),
            Some(_) => self.sink(place, (key, vertex as u32)),
            None => {}
        }
    }

    #[inline]
    fn put(&mut self, place: usize, entry: (f32, u32)) {
        self.entries[place] = entry;
        self.places[entry.1 as usize] = place as u32;
    }

    /// Passes equal keys too: among equals, the vertex touched last keeps a search in one region.
    #[inline]
    fn rise(&mut self, mut place: usize, entry: (f32, u32)) {
        while place > 0 && self.entries[(place - 1) / 2].0 <= entry.0 {
            self.put(place, self.entries[(place - 1) / 2]);
            place = (place - 1) / 2;
        }
        self.put(place, entry);
    }

    #[inline]
    fn sink(&mut self, mut place: usize, entry: (f32, u32)) {
        while let Some(left) = self.entries.get(2 * place + 1) {
            let right_is_higher = self.entries.get(2 * place + 2).is_some_and(|r| r.0 > left.0);
            let child = 2 * place + 1 + usize::from(right_is_higher);
            if self.entries[child].0 <= entry.0 {
                break;
            }
            self.put(place, self.entries[child]);
            place = child;
        }
        self.put(place, entry);
    }
}
