//! What the cluster has free, in all and node by node.

use leptos::prelude::*;
use portico_api::{
    cluster::{Cluster, GetCluster, ListNodes, NodeList},
    events::Topic,
};
use portico_batch::{
    Gpus, Node, NodeState, Supply,
    size::Mebibytes,
    words::{gpu_model, number},
};

use crate::{
    data::{self, Live},
    links,
    ui::{self, Card, Heading, Tone},
};

fn totals() -> Live<Cluster> {
    Live::new(|| GetCluster {}, &[Topic::Cluster])
}

fn supply(gpus: &Gpus) -> Supply {
    Supply { total: gpus.total, free: gpus.free }
}

fn gpu_meters(cluster: &Cluster) -> Vec<AnyView> {
    cluster.gpus.iter().map(|gpus| ui::meter(gpu_model(&gpus.model), supply(gpus))).collect()
}

fn memory(bytes: u64) -> String {
    Mebibytes(bytes >> 20).to_string()
}

pub fn free_now() -> AnyView {
    let meters = |cluster: &Cluster| {
        (ui::stale(cluster.stale.clone()), gpu_meters(cluster), ui::meter("CPUs".to_owned(), cluster.cpus))
    };
    totals().show(move |cluster| (move || meters(&cluster.read())).into_any())
}

#[component]
pub fn ClusterPage() -> impl IntoView {
    let offset = data::offset();
    let nodes = Live::new(move || ListNodes { offset: offset.get(), limit: None }, &[Topic::Cluster]);
    view! {
        <Heading title="Cluster" />
        {totals().show(|cluster| (move || summary(&cluster.read())).into_any())}
        {nodes.show_if_known(move |list| node_table(list, offset))}
    }
    .into_any()
}

fn summary(cluster: &Cluster) -> AnyView {
    let figure = |label, Supply { free, total }, amount: fn(u64) -> String| {
        (total > 0).then(|| ui::figure(label, amount(free), format!("of {}", amount(total)), ui::bar(free, total)))
    };
    let models = gpu_meters(cluster);
    view! {
        {ui::stale(cluster.stale.clone())}
        <div class="figures">
            {figure("GPUs free", cluster.gpus.iter().map(supply).sum(), number)}
            {figure("CPUs free", cluster.cpus, number)}
            {figure("Memory free", cluster.memory, memory)}
            {figure("Nodes idle", cluster.nodes, number)}
        </div>
        {(!models.is_empty()).then(|| view! { <Card title="GPUs by model"><div class="meters">{models}</div></Card> })}
    }
    .into_any()
}

fn node_table(list: Memo<NodeList>, offset: Signal<usize>) -> AnyView {
    view! {
        <Card title="Nodes">
            <table>
                <thead>
                    <tr>
                        <th>"Node"</th>
                        <th>"State"</th>
                        <th>"GPUs"</th>
                        <th>"CPUs"</th>
                        <th class="wide-only">"Memory"</th>
                        <th class="wide-only">"Partitions"</th>
                    </tr>
                </thead>
                <tbody>{move || list.read().nodes.iter().map(node_row).collect_view()}</tbody>
            </table>
            {move || ui::pager(offset.get(), list.read().total, |offset| links::from_offset(links::CLUSTER, offset))}
        </Card>
    }
    .into_any()
}

fn node_row(node: &Node) -> AnyView {
    let (tone, state) = match node.state {
        NodeState::Idle => (Tone::Good, "Idle"),
        NodeState::Mixed => (Tone::Good, "Partly used"),
        NodeState::Full => (Tone::Plain, "Full"),
        NodeState::Reserved => (Tone::Wait, "Reserved"),
        NodeState::Drained => (Tone::Bad, "Drained"),
        NodeState::Down => (Tone::Bad, "Down"),
    };
    let gpus = node.gpus.iter().map(|gpus| format!("{} of {} {} free", gpus.free, gpus.total, gpu_model(&gpus.model)));
    view! {
        <tr>
            <th scope="row">{node.name.clone()}</th>
            <td>{ui::badge(tone, state)} {node.reason.clone().map(|why| view! { " " <span class="detail">{why}</span> })}</td>
            <td>{ui::dotted(gpus)}</td>
            <td>{format!("{} of {} free", node.cpus.free, node.cpus.total)}</td>
            <td class="wide-only">{format!("{} of {} free", memory(node.memory.free), memory(node.memory.total))}</td>
            <td class="wide-only">{node.partitions.join(", ")}</td>
        </tr>
    }
    .into_any()
}
