//! One running instance, alone or in a group: what it costs, and what holds it back either way.

use super::inventory::{Inventory, Prices, Running};
use super::obstacle::{Cause, Obstacle};
use crate::cloud::Instance;
use crate::commitments::{Idle, Usage};
use crate::spec::Lifecycle;

pub(super) struct Member<'a> {
    pub running: &'a Running,
    /// Dollars an hour, at list prices.
    pub cost: Option<f64>,
    /// Of its own type, in its own zone.
    pub spot_price: Option<f64>,
    /// The share of it that a reservation pays for, whether it runs or not.
    pub reserved: f64,
}

impl<'a> Member<'a> {
    pub fn new(running: &'a Running, prices: &Prices, idle: &mut Idle) -> Self {
        let Running { instance, tenancy, .. } = running;
        let market = running.spot_product().and_then(|product| prices.spot.get(product));
        let spot_price = market.and_then(|market| market.get(&instance.pool)).copied();
        if instance.lifecycle == Lifecycle::Spot {
            return Self { running, cost: spot_price, spot_price, reserved: 0.0 };
        }
        let platform = instance.image.platform.clone();
        let covered = idle.take(&Usage { pool: instance.pool.clone(), platform, tenancy: tenancy.clone() });
        let reserved = if running.capacity_reservation.is_some() { 1.0 } else { covered };
        Self { running, cost: prices.on_demand.get(&running.billing()).copied(), spot_price, reserved }
    }

    pub fn instance(&self) -> &'a Instance {
        &self.running.instance
    }

    /// Dollars an hour. What is reserved goes on being billed after a move.
    pub fn saving(&self) -> Option<f64> {
        Some((self.cost? * (1.0 - self.reserved) - self.spot_price?).max(0.0))
    }

    pub fn has_reserved_instance(&self) -> bool {
        self.reserved > 0.0 && self.running.capacity_reservation.is_none()
    }

    pub fn instance_store_gb(&self, inventory: &Inventory) -> u64 {
        inventory.types.get(&self.instance().pool.instance_type).map_or(0, |it| it.instance_store_gb)
    }

    pub fn obstacles(&self, inventory: &Inventory) -> Vec<Obstacle> {
        let (Running { instance, tenancy, .. }, image) = (self.running, &self.instance().image);
        let (platform, pool, store) = (&image.platform, &instance.pool, self.instance_store_gb(inventory));
        let licence = match self.running.spot_product() {
            None => Some(Cause::Licence.blocks(format!("EC2 lists no Spot prices for {platform}."))),
            Some(_) if platform.contains("BYOL") => Some(
                Cause::Licence
                    .warns(format!("Check that your own licence ({platform}) may move between hosts.")),
            ),
            Some(_) if self.spot_price.is_none() => {
                Some(Cause::NoSpot.warns(format!("EC2 gave no Spot price for {pool}.")))
            }
            Some("Linux/UNIX") => None,
            Some(_) => Some(Cause::Licence.warns(format!("Spot does not discount the {platform} licence."))),
        };
        let others = [
            (tenancy != "default").then(|| Cause::Tenancy.blocks(format!("Its tenancy is {tenancy}."))),
            (!image.product_codes.is_empty()).then(|| {
                Cause::Licence
                    .warns("Its Marketplace fee is not counted, and its seller may not allow other types.")
            }),
            (store > 0).then(|| {
                Cause::InstanceStore
                    .warns(format!("What is on its {store} GB of instance store is lost at each move."))
            }),
            self.running.capacity_reservation.as_ref().map(|id| {
                Cause::Reservation
                    .warns(format!("The Capacity Reservation {id} is billed until you cancel it."))
            }),
        ];
        licence.into_iter().chain(others.into_iter().flatten()).collect()
    }
}
