//! Stores one kind of resource, with enough of its past to serve stale reads.

use std::collections::{BTreeMap, HashMap};
use std::ops::{Bound, Index};
use std::time::Duration;

use crate::ApiError;
use crate::model::*;

/// How far back a read can look.
pub(crate) const HISTORY: Duration = Duration::from_secs(600);
/// The creation time of what no read is too stale to see.
pub(crate) const EVER: Time = Time::MIN_UTC;

pub(crate) trait Resource: Clone + 'static {
    fn id(&self) -> &str;
    fn tags(&self) -> &Tags;
    fn tags_mut(&mut self) -> &mut Tags;
    fn not_found(id: &str) -> ApiError;

    /// When EC2 stops reporting it.
    fn forgotten_at(&self) -> Option<Time> {
        None
    }
}

macro_rules! resource {
    ($type:ty, $code:literal, $noun:literal $(, $forgotten:expr)?) => {
        impl Resource for $type {
            fn id(&self) -> &str {
                &self.id
            }

            fn tags(&self) -> &Tags {
                &self.tags
            }

            fn tags_mut(&mut self) -> &mut Tags {
                &mut self.tags
            }

            fn not_found(id: &str) -> ApiError {
                ApiError::client($code, format!("The {} '{id}' does not exist", $noun))
            }

            $(fn forgotten_at(&self) -> Option<Time> {
                $forgotten(self)
            })?
        }
    };
}

const HOUR: Duration = Duration::from_secs(3600);

resource!(Instance, "InvalidInstanceID.NotFound", "instance ID", |it: &Instance| Some(
    it.terminated_at? + HOUR
));
resource!(
    SpotRequest,
    "InvalidSpotInstanceRequestID.NotFound",
    "spot instance request ID",
    |it: &SpotRequest| {
        let is_over = !it.is_live() && it.status != "request-canceled-and-instance-running";
        is_over.then(|| it.updated_at + 4 * HOUR)
    }
);
resource!(LaunchTemplate, "InvalidLaunchTemplateId.NotFound", "launch template ID");
resource!(ReservedInstances, "InvalidReservedInstancesId", "Reserved Instances ID");
resource!(Volume, "InvalidVolume.NotFound", "volume");
resource!(Snapshot, "InvalidSnapshot.NotFound", "snapshot");
resource!(Image, "InvalidAMIID.NotFound", "image id");
resource!(RootTask, "InvalidReplaceRootVolumeTaskId.NotFound", "task ID");
resource!(Vpc, "InvalidVpcID.NotFound", "vpc ID");
resource!(Subnet, "InvalidSubnetID.NotFound", "subnet ID");
resource!(SecurityGroup, "InvalidGroup.NotFound", "security group");
resource!(NetworkInterface, "InvalidNetworkInterfaceID.NotFound", "networkInterface ID");
resource!(Address, "InvalidAllocationID.NotFound", "allocation ID");

#[derive(Clone)]
pub(crate) struct Table<T> {
    /// In order of creation.
    rows: Vec<Row<T>>,
    by_id: BTreeMap<String, usize>,
    /// The rows that have ever had a value as their id, a tag's value or a noted key. It spares a scan.
    by_key: HashMap<String, Vec<usize>>,
}

#[derive(Clone)]
struct Row<T> {
    id: String,
    created_at: Time,
    /// Absent once it is deleted.
    current: Option<T>,
    /// Earlier versions, each with the time at which it was replaced.
    past: Vec<(Time, T)>,
}

impl<T> Row<T> {
    fn as_of(&self, time: Time) -> Option<&T> {
        if time < self.created_at {
            return None;
        }
        match self.past.iter().find(|(replaced_at, _)| time < *replaced_at) {
            Some((_, version)) => Some(version),
            None => self.current.as_ref(),
        }
    }
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { rows: Vec::new(), by_id: BTreeMap::new(), by_key: HashMap::new() }
    }
}

impl<T: Resource> Table<T> {
    /// Returns the resource's id.
    pub fn insert(&mut self, resource: T, now: Time) -> String {
        let (id, number) = (resource.id().to_owned(), self.rows.len());
        for key in resource.tags().values().chain([&id]) {
            self.by_key.entry(key.clone()).or_default().push(number);
        }
        self.by_id.insert(id.clone(), number);
        self.rows.push(Row { id: id.clone(), created_at: now, current: Some(resource), past: Vec::new() });
        id
    }

    /// Lets [`Self::keyed`] find a resource by one more value.
    pub fn note_key(&mut self, id: &str, key: &str) {
        self.by_key.entry(key.into()).or_default().push(self.by_id[id]);
    }

    pub fn get(&self, id: &str) -> Option<&T> {
        self.rows[*self.by_id.get(id)?].current.as_ref()
    }

    pub fn as_of(&self, id: &str, time: Time) -> Option<&T> {
        self.rows[*self.by_id.get(id)?].as_of(time)
    }

    /// Opens a resource that is known to exist for change.
    pub fn edit(&mut self, id: &str, now: Time) -> &mut T {
        let row = &mut self.rows[self.by_id[id]];
        let current = row.current.as_mut().expect("only what exists is edited");
        if row.past.last().map_or(row.created_at, |(replaced_at, _)| *replaced_at) < now {
            row.past.retain(|(replaced_at, _)| now <= *replaced_at + HISTORY);
            row.past.push((now, current.clone()));
        }
        current
    }

    /// Deletes a resource that is known to exist.
    pub fn remove(&mut self, id: &str, now: Time) -> T {
        self.edit(id, now);
        self.rows[self.by_id[id]].current.take().expect("it has just been edited")
    }

    /// What exists now, in order of creation.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.rows.iter().filter_map(|row| row.current.as_ref())
    }

    /// What existed at a time, in order of id, from after a given id.
    pub fn scan(&self, after: &str, time: Time) -> impl Iterator<Item = &T> {
        let range = self.by_id.range::<str, _>((Bound::Excluded(after), Bound::Unbounded));
        range.filter_map(move |(_, number)| self.rows[*number].as_of(time))
    }

    /// The part of [`Self::scan`] that may have one of these keys.
    pub fn keyed(&self, keys: &[String], after: &str, time: Time) -> Vec<&T> {
        let numbers = keys.iter().filter_map(|key| self.by_key.get(key)).flatten();
        let rows = numbers.map(|number| &self.rows[*number]).filter(|row| row.id.as_str() > after);
        let by_id: BTreeMap<_, _> = rows.map(|row| (&row.id, row)).collect();
        by_id.into_values().filter_map(|row| row.as_of(time)).collect()
    }

    pub fn count_keyed(&self, keys: &[String]) -> usize {
        keys.iter().filter_map(|key| self.by_key.get(key)).map(Vec::len).sum()
    }
}

impl<T: Resource, Id: AsRef<str> + ?Sized> Index<&Id> for Table<T> {
    type Output = T;

    fn index(&self, id: &Id) -> &T {
        self.get(id.as_ref()).expect("resources refer only to what exists")
    }
}
