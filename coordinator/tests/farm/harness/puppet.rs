//! Agents that speak the real protocol and only pretend to build.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use samebits_model::farm::Ticket;
use samebits_model::job::Job;
use samebits_model::study::Study;
use samebits_proto::v1::report_reply::Reply;
use samebits_proto::v1::{self, agent_message, coordinator_message};
use samebits_proto::{Client, Token, from_json, random, to_json};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Status, Streaming};

use super::{Farm, RUNTIME, block, platform, scripted};

#[derive(Clone, Debug)]
pub struct Order {
    pub ticket: Ticket,
    pub study: Study,
    pub job: Job,
}

pub struct Puppet {
    pub client: Client,
    pub inventory: v1::Inventory,
    pub heartbeat: Duration,
    instance: u64,
    held: Arc<Mutex<BTreeSet<Ticket>>>,
    stream: Option<(Streaming<v1::CoordinatorMessage>, mpsc::UnboundedSender<v1::AgentMessage>)>,
    heart: JoinSet<()>,
}

impl Puppet {
    /// Enrolled, and not yet connected.
    pub fn new(farm: &Farm, name: &str, slots: u32) -> Self {
        Self::on(RUNTIME.handle(), farm, name, slots)
    }

    /// `runtime` drives its connection.
    pub fn on(runtime: &Handle, farm: &Farm, name: &str, slots: u32) -> Self {
        let newcomer = runtime.block_on(async { Client::new(&farm.url, Some(&farm.token("agent"))).unwrap() });
        let secret = Token::generate(None);
        let enrolment = v1::Enrolment { name: name.to_owned(), secret_digest: secret.digest().0.into() };
        block(newcomer.work().enrol(enrolment)).unwrap();
        let platform_json = to_json(&platform("puppet 1"));
        let inventory =
            v1::Inventory { platform_json, slots, memory: 16 << 30, disk_free: 1 << 40, ..Default::default() };
        let (client, instance) = (newcomer.as_agent(name, &secret), u64::from_le_bytes(random()));
        let heartbeat = Duration::from_millis(200);
        Self { client, inventory, heartbeat, instance, held: Arc::default(), stream: None, heart: JoinSet::new() }
    }

    pub fn joined(farm: &Farm, name: &str, slots: u32) -> Self {
        let mut puppet = Self::new(farm, name, slots);
        block(puppet.connect()).unwrap();
        puppet
    }

    pub async fn connect(&mut self) -> Result<(), Status> {
        let (held, disk_free, heartbeat) = (self.held.clone(), self.inventory.disk_free, self.heartbeat);
        let held = move || held.lock().unwrap().iter().map(|ticket| (*ticket).into()).collect();
        let wrap = |message| v1::AgentMessage { message: Some(message) };
        let (outbox, messages) = mpsc::unbounded_channel();
        let hello = v1::Hello {
            instance: self.instance,
            inventory: Some(self.inventory.clone()),
            held: held(),
            studies: vec![],
        };
        outbox.send(wrap(agent_message::Message::Hello(hello))).unwrap();
        let mut inbox = self.client.work().attend(UnboundedReceiverStream::new(messages)).await?.into_inner();
        inbox.message().await?;
        self.stream = Some((inbox, outbox.clone()));
        self.heart = JoinSet::new();
        self.heart.spawn(async move {
            while outbox
                .send(wrap(agent_message::Message::Heartbeat(v1::Heartbeat { held: held(), disk_free })))
                .is_ok()
            {
                tokio::time::sleep(heartbeat).await;
            }
        });
        Ok(())
    }

    /// Stops the heartbeats, and leaves the stream open.
    pub fn fall_silent(&mut self) {
        self.heart.abort_all();
    }

    pub async fn hear(&mut self) -> Result<coordinator_message::Message, Status> {
        let (inbox, _) = self.stream.as_mut().ok_or_else(|| Status::unavailable("not connected"))?;
        inbox.message().await?.and_then(|message| message.message).ok_or_else(|| Status::unavailable("closed"))
    }

    pub async fn take(&mut self) -> Result<Order, Status> {
        loop {
            if let coordinator_message::Message::Assignment(order) = self.hear().await? {
                let ticket = order.ticket.unwrap().try_into()?;
                self.held.lock().unwrap().insert(ticket);
                return Ok(Order { ticket, study: from_json(&order.study_json)?, job: from_json(&order.job_json)? });
            }
        }
    }

    /// Stops renewing a lease.
    pub fn let_go(&self, ticket: Ticket) {
        self.held.lock().unwrap().remove(&ticket);
    }

    pub async fn report(&self, report: v1::JobReport) -> Result<Reply, Status> {
        Ok(self.client.work().report(report).await?.into_inner().reply.unwrap())
    }
}

/// Puppets that answer every job with [`scripted`], and dial again as real agents do, until this is dropped.
#[derive(Default)]
pub struct Crew {
    puppets: JoinSet<()>,
    /// Each lease whose result was acknowledged, with the number of its record.
    pub receipts: Arc<Mutex<Vec<(Ticket, u32)>>>,
    /// Every job that the coordinator has assigned to these agents.
    pub assignments: Arc<Mutex<Vec<Order>>>,
}

impl Crew {
    pub fn of(farm: &Farm, size: usize) -> Self {
        let mut crew = Self::default();
        (1..=size).for_each(|number| crew.add(Puppet::new(farm, &format!("puppet-{number}"), 2)));
        crew
    }

    pub fn add(&mut self, mut puppet: Puppet) {
        let (receipts, assignments) = (self.receipts.clone(), self.assignments.clone());
        let work = async move {
            let mut unreported = None;
            loop {
                let _ = work(&mut puppet, &mut unreported, &receipts, &assignments).await;
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        self.puppets.spawn_on(work, RUNTIME.handle());
    }
}

async fn work(
    puppet: &mut Puppet,
    unreported: &mut Option<Order>,
    receipts: &Mutex<Vec<(Ticket, u32)>>,
    assignments: &Mutex<Vec<Order>>,
) -> Result<(), Status> {
    puppet.connect().await?;
    loop {
        let order = match unreported {
            Some(order) => order,
            None => {
                let order = puppet.take().await?;
                assignments.lock().unwrap().push(order.clone());
                unreported.insert(order)
            }
        };
        if let Reply::Receipt(v1::Receipt { record: record @ 1.. }) = puppet.report(scripted(order)).await? {
            receipts.lock().unwrap().push((order.ticket, record));
        }
        puppet.let_go(order.ticket);
        *unreported = None;
    }
}
