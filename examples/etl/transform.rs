//! Merges, validates, joins and aggregates. Plain functions run on the blocking pool.

use std::collections::{BTreeMap, HashMap, HashSet};

use flow_runtime::task;
use serde::{Deserialize, Serialize};

use crate::extract::{Order, Product, asia, eu, products, us};

/// Continues without one region if that region fails or is 30 seconds late.
#[task(cache, depends_on = [eu, us, asia], rule = at_least(2), grace = "30s")]
pub fn orders(eu: Option<&[Order]>, us: Option<&[Order]>, asia: Option<&[Order]>) -> Vec<Order> {
    [eu, us, asia].into_iter().flatten().flatten().cloned().collect()
}

/// Returns one message per validation error.
#[task(cache, depends_on = [orders, products])]
pub fn validate(orders: &[Order], products: &[Product]) -> Vec<String> {
    let mut skus = HashSet::new();
    let mut ids = HashSet::new();
    let mut problems = Vec::new();
    for product in products.iter().filter(|product| !skus.insert(&product.sku)) {
        problems.push(format!("product {} is listed twice", product.sku));
    }
    // `Kitchen` and `kitchen.` would otherwise split the revenue of one category.
    let mut spellings = HashMap::new();
    for Product { sku, category, .. } in products {
        let key = category.trim_end_matches('.').to_lowercase();
        let first_spelling = *spellings.entry(key).or_insert(category);
        if first_spelling != category {
            problems.push(format!(
                "product {sku} has the category {category}, which is also spelt {first_spelling}"
            ));
        }
    }
    for Order { order_id, day, sku, .. } in orders {
        if !skus.contains(sku) {
            problems.push(format!("order {order_id} is for the unknown product {sku}"));
        }
        if !ids.insert(order_id) {
            problems.push(format!("order {order_id} appears twice"));
        }
        if humantime::parse_rfc3339(&format!("{day}T00:00:00Z")).is_err() {
            problems.push(format!("order {order_id} has the day {day}, which is not like 2027-01-31"));
        }
    }
    problems
}

#[derive(Serialize, Deserialize)]
pub struct Day {
    day: String,
    /// The category and the amount of each order.
    sales: Vec<(String, u64)>,
}

/// Joins the orders with their products, and makes one partition for each day found.
#[task(cache, depends_on = [orders, products, validate], when = |validate: &[String]| validate.is_empty())]
pub fn days(orders: &[Order], products: &[Product]) -> Vec<Day> {
    let by_sku: HashMap<_, _> = products.iter().map(|product| (&product.sku, product)).collect();
    let mut days: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for order in orders {
        let product = by_sku[&order.sku];
        days.entry(&order.day)
            .or_default()
            .push((product.category.clone(), order.quantity * product.price_cents));
    }
    days.into_iter().map(|(day, sales)| Day { day: day.to_owned(), sales }).collect()
}

#[derive(Serialize, Deserialize)]
pub struct Revenue {
    pub day: String,
    pub category: String,
    pub orders: u64,
    pub revenue_cents: u64,
}

/// Each day has its own cache entry, so an edited order recomputes only its day.
#[task(cache, for_each = days)]
pub fn aggregate(#[from(days)] day: &Day) -> Vec<Revenue> {
    let mut totals: BTreeMap<&str, (u64, u64)> = BTreeMap::new();
    for (category, cents) in &day.sales {
        let total = totals.entry(category).or_default();
        *total = (total.0 + 1, total.1 + cents);
    }
    let build_row = |(category, (orders, revenue_cents)): (&str, _)| Revenue {
        day: day.day.clone(),
        category: category.to_owned(),
        orders,
        revenue_cents,
    };
    totals.into_iter().map(build_row).collect()
}
