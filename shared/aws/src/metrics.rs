//! Reads what groups scale on: CloudWatch's metrics, and the length of SQS's queues.

use aws_sdk_cloudwatch::types::{Datapoint, Dimension};
use aws_sdk_sqs::types::QueueAttributeName;
use aws_smithy_types::DateTime;
use spotkeeper_core::Time;
use spotkeeper_core::cloud::{Metric, Series};
use spotkeeper_core::scaling::Point;
use spotkeeper_core::spec::Statistic;

use crate::clients::Clients;
use crate::errors::{Error, unless};

impl Clients {
    pub(crate) async fn points(&self, metric: &Metric, now: Time) -> Result<Vec<Point>, Error> {
        match metric {
            Metric::CloudWatch(series) => self.statistics(series, now).await,
            Metric::Queue { url } => {
                Ok(self.backlog(url).await?.map(|value| Point { start: now, value }).into_iter().collect())
            }
        }
    }

    /// GetMetricData has the same price for each metric, and no free tier.
    async fn statistics(&self, series: &Series, now: Time) -> Result<Vec<Point>, Error> {
        let dimensions = series
            .dimensions
            .iter()
            .map(|(name, value)| Dimension::builder().name(name).value(value).build());
        let call = (self.cloudwatch().get_metric_statistics())
            .namespace(&series.namespace)
            .metric_name(&series.name)
            .set_dimensions(Some(dimensions.collect()))
            .statistics(series.statistic.to_string().as_str().into())
            .period(series.period.num_seconds() as i32)
            .start_time(DateTime::from_secs(series.start(now).timestamp()))
            .end_time(DateTime::from_secs(now.timestamp()));
        let point = |found: &Datapoint| {
            let value = match series.statistic {
                Statistic::Average => found.average,
                Statistic::Sum => found.sum,
                Statistic::Minimum => found.minimum,
                Statistic::Maximum => found.maximum,
                Statistic::SampleCount => found.sample_count,
            };
            Some(Point { start: Time::from_timestamp_secs(found.timestamp?.secs())?, value: value? })
        };
        Ok(call.send().await?.datapoints().iter().filter_map(point).collect())
    }

    /// Messages in flight count, or the group would shrink while its members work on them.
    async fn backlog(&self, url: &str) -> Result<Option<f64>, Error> {
        let names = [
            QueueAttributeName::ApproximateNumberOfMessages,
            QueueAttributeName::ApproximateNumberOfMessagesNotVisible,
        ];
        let call = self.sqs().get_queue_attributes().queue_url(url).set_attribute_names(Some(names.to_vec()));
        let attributes = call.send().await?.attributes.unwrap_or_default();
        Ok(names.iter().map(|name| attributes.get(name)?.parse::<f64>().ok()).sum())
    }

    pub(crate) async fn queue_url(&self, name: &str) -> Result<Option<String>, Error> {
        let reply = self.sqs().get_queue_url().queue_name(name).send().await;
        Ok(unless(&["QueueDoesNotExist", "NonExistentQueue"], reply)?.and_then(|reply| reply.queue_url))
    }
}
