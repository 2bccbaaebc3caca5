//! Listeners and their rules. No request is routed, so only the target groups that they name are kept.

use itertools::Itertools;

use super::elbv2::no_balancer;
use crate::model::*;
use crate::wire::{Form, Outcome, Request, Xml, input, members, xml};
use crate::{ApiError, Simulator};

input! {
    struct CreateListener {
        load_balancer_arn: String,
        protocol: String,
        port: u16,
    }

    struct CreateRule {
        listener_arn: String,
        priority: u32,
    }

    pub(super) struct OneListener {
        listener_arn: String,
    }

    pub(super) struct OneRule {
        rule_arn: String,
    }
}

fn no_listener() -> ApiError {
    ApiError::client("ListenerNotFound", "One or more listeners not found")
}

/// A forward names its target group directly, or several in its `ForwardConfig`.
fn named_groups(actions: &Form) -> Vec<String> {
    let named = |(name, child): (&String, &Form)| match name.as_str() {
        "TargetGroupArn" => child.value.iter().cloned().collect(),
        _ => named_groups(child),
    };
    actions.children.iter().flat_map(named).unique().collect()
}

impl Simulator {
    pub(super) fn rules_of(&self, group_arn: &str) -> impl Iterator<Item = (&LoadBalancer, &Rule)> {
        let all = self.load_balancers.values().flat_map(|balancer| {
            balancer.listeners.iter().flat_map(|listener| &listener.rules).map(move |rule| (balancer, rule))
        });
        all.filter(move |(_, rule)| rule.target_group_arns.iter().any(|arn| arn == group_arn))
    }

    fn listeners_mut(&mut self) -> impl Iterator<Item = &mut Listener> {
        self.load_balancers.values_mut().flat_map(|balancer| &mut balancer.listeners)
    }

    fn take_groups(&self, form: &mut Form, parameter: &str) -> Outcome<Vec<String>> {
        let groups = named_groups(&form.take(parameter).ok_or_else(|| ApiError::missing(parameter))?);
        groups.iter().try_for_each(|arn| self.group(arn).map(drop)).map(|()| groups)
    }

    pub(crate) fn make_listener(
        &mut self,
        balancer: &str,
        port: u16,
        target_group_arns: Vec<String>,
    ) -> String {
        let arn = format!("{}/{}", balancer.replace(":loadbalancer/", ":listener/"), self.new_hex());
        if let Some(balancer) = self.load_balancers.get_mut(balancer) {
            let rules = vec![Rule { arn: arn.clone(), target_group_arns, created_at: self.now }];
            balancer.listeners.push(Listener { arn: arn.clone(), port, rules });
        }
        arn
    }

    pub(super) fn create_listener(&mut self, request: &Request) -> Outcome<Xml> {
        let mut form = request.form.clone();
        let groups = self.take_groups(&mut form, "DefaultActions")?;
        let input: CreateListener = form.read()?;
        let balancer = self.load_balancers.get(&input.load_balancer_arn).ok_or_else(no_balancer)?;
        let arn = match balancer.listeners.iter().find(|listener| listener.port == input.port) {
            Some(same) if same.rules[0].target_group_arns == groups => same.arn.clone(),
            Some(_) => {
                return Err(ApiError::client("DuplicateListener", "A listener already exists on this port"));
            }
            None => self.make_listener(&input.load_balancer_arn, input.port, groups),
        };
        let listener = xml! {
            "ListenerArn" => arn, "LoadBalancerArn" => input.load_balancer_arn, "Port" => input.port, "Protocol" => input.protocol,
        };
        Ok(xml! { "Listeners" => members([listener]) })
    }

    pub(super) fn delete_listener(&mut self, OneListener { listener_arn }: OneListener) -> Outcome<Xml> {
        let mut all = self.load_balancers.values_mut().map(|balancer| &mut balancer.listeners);
        let listeners = all.find(|listeners| listeners.iter().any(|listener| listener.arn == listener_arn));
        listeners.ok_or_else(no_listener)?.retain(|listener| listener.arn != listener_arn);
        Ok(Xml::default())
    }

    pub(super) fn create_rule(&mut self, request: &Request) -> Outcome<Xml> {
        let mut form = request.form.clone();
        let target_group_arns = self.take_groups(&mut form, "Actions")?;
        form.take("Conditions").ok_or_else(|| ApiError::missing("Conditions"))?;
        let CreateRule { listener_arn, priority } = form.read()?;
        let arn = format!("{}/{}", listener_arn.replace(":listener/", ":listener-rule/"), self.new_hex());
        let rule = Rule { arn: arn.clone(), target_group_arns, created_at: self.now };
        self.listeners_mut().find(|it| it.arn == listener_arn).ok_or_else(no_listener)?.rules.push(rule);
        Ok(xml! { "Rules" => members([xml! { "RuleArn" => arn, "Priority" => priority }]) })
    }

    pub(super) fn delete_rule(&mut self, OneRule { rule_arn }: OneRule) -> Outcome<Xml> {
        let listener = self.listeners_mut().find(|it| it.rules[1..].iter().any(|rule| rule.arn == rule_arn));
        let listener =
            listener.ok_or_else(|| ApiError::client("RuleNotFound", "One or more rules not found"))?;
        listener.rules.retain(|rule| rule.arn != rule_arn);
        Ok(Xml::default())
    }
}
