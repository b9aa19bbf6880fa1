//! A directed graph with its cycles collapsed, so that one pass in order reaches everything.

pub type Vertex = u32;

/// Edges grouped by where they start.
pub struct Adjacency {
    starts: Vec<u32>,
    ends: Vec<Vertex>,
}

impl Adjacency {
    fn new(vertices: usize, edges: &[(Vertex, Vertex)]) -> Self {
        let mut starts = vec![0; vertices + 1];
        edges.iter().for_each(|&(from, _)| starts[from as usize] += 1);
        (1..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
        let mut ends = vec![0; edges.len()];
        for &(from, to) in edges {
            starts[from as usize] -= 1;
            ends[starts[from as usize] as usize] = to;
        }
        Self { starts, ends }
    }

    pub fn of(&self, vertex: usize) -> &[Vertex] {
        &self.ends[self.starts[vertex] as usize..self.starts[vertex + 1] as usize]
    }
}

/// Strongly connected components. Every edge leads to a component with a lower number.
pub struct Components {
    /// Each vertex's component.
    pub of: Vec<Vertex>,
    pub count: usize,
    pub edges: Adjacency,
}

impl Components {
    pub fn new(vertices: usize, mut edges: Vec<(Vertex, Vertex)>) -> Self {
        let (of, count) = tarjan(vertices, &Adjacency::new(vertices, &edges));
        edges.iter_mut().for_each(|edge| *edge = (of[edge.0 as usize], of[edge.1 as usize]));
        edges.retain(|edge| edge.0 != edge.1);
        Self { edges: Adjacency::new(count, &edges), of, count }
    }
}

/// Without recursion, since a chain of dependencies may be of any length.
fn tarjan(vertices: usize, edges: &Adjacency) -> (Vec<Vertex>, usize) {
    const NONE: u32 = u32::MAX;
    let (mut component, mut order, mut low) = (vec![NONE; vertices], vec![NONE; vertices], vec![0; vertices]);
    let (mut open, mut path, mut visited, mut count) = (Vec::new(), Vec::new(), 0, 0);
    for root in 0..vertices {
        path.extend((order[root] == NONE).then_some((root, 0)));
        while let Some((vertex, next)) = path.pop() {
            if next == 0 {
                (order[vertex], low[vertex], visited) = (visited, visited, visited + 1);
                open.push(vertex);
            }
            if let Some(target) = edges.of(vertex).get(next).map(|&target| target as usize) {
                path.push((vertex, next + 1));
                if order[target] == NONE {
                    path.push((target, 0));
                } else if component[target] == NONE {
                    low[vertex] = low[vertex].min(order[target]);
                }
            } else if low[vertex] == order[vertex] {
                while component[vertex] == NONE {
                    open.pop().inspect(|&member| component[member] = count);
                }
                count += 1;
            } else if let Some(&(parent, _)) = path.last() {
                low[parent] = low[parent].min(low[vertex]);
            }
        }
    }
    (component, count as usize)
}
