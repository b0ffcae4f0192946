//! Who is asking, and for whom they may act.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Code, CustomerId, Permission, Refusal, Role};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Caller {
    pub customer: CustomerId,
    permissions: BTreeSet<Permission>,
    /// What this request needs if it is about another customer. Reading needs less than spending.
    needed_for_others: Permission,
}

impl Caller {
    /// With no roles, a customer.
    pub fn new<'a>(customer: CustomerId, roles: impl IntoIterator<Item = &'a Role>) -> Self {
        let permissions = roles.into_iter().flat_map(|role| role.permissions).copied().collect();
        Self { customer, permissions, needed_for_others: Permission::ActForCustomers }
    }

    pub fn needing_for_others(self, permission: Permission) -> Self {
        Self { needed_for_others: permission, ..self }
    }

    pub fn has(&self, permission: Permission) -> bool {
        self.permissions.contains(&permission)
    }

    pub fn is_staff(&self) -> bool {
        !self.permissions.is_empty()
    }

    /// `action` completes the refusal: "only an operator may …".
    pub fn require(&self, permission: Permission, action: &str) -> Result<(), Refusal> {
        if self.has(permission) {
            return Ok(());
        }
        let holders: Vec<_> = permission.roles().map(|role| role.holder).collect();
        Err(Code::Forbidden.because(format!("only {} may {action}", holders.join(" or "))))
    }

    /// Whether a permission holds for this customer's wallet and reservations.
    pub fn has_over(&self, customer: &CustomerId, permission: Permission) -> bool {
        self.has(permission) && (self.customer != *customer || self.has(Permission::ServeSelf))
    }

    pub fn require_over(
        &self,
        customer: &CustomerId,
        permission: Permission,
        action: &str,
    ) -> Result<(), Refusal> {
        self.require(permission, action)?;
        if self.has_over(customer, permission) {
            return Ok(());
        }
        let detail =
            format!("on their own reservations staff are customers; ask a colleague to {action}");
        Err(Code::Forbidden.because(detail))
    }

    pub fn acts_for(&self, customer: &CustomerId) -> bool {
        self.customer == *customer || self.has(self.needed_for_others)
    }

    pub fn require_acts_for(&self, customer: &CustomerId) -> Result<(), Refusal> {
        if self.customer == *customer {
            return Ok(());
        }
        self.require(self.needed_for_others, "do this for another customer")
    }

    /// The customer whom a request is about: the one named, if the caller may act for them.
    pub fn subject(&self, named: Option<CustomerId>) -> Result<CustomerId, Refusal> {
        let named = named.filter(|name| name.as_str() != "me");
        let customer = named.unwrap_or_else(|| self.customer.clone());
        self.require_acts_for(&customer)?;
        Ok(customer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_role_reaches_other_customers_only_where_it_has_the_permission() {
        let permissions = &[Permission::ReadCustomers];
        let reader = Role { scope: "read", local_token: "reader", holder: "a reader", permissions };
        let [own, other]: [CustomerId; 2] = ["rita", "alice"].map(|name| name.parse().unwrap());
        let caller = Caller::new(own.clone(), [&reader]);

        let reading = caller.clone().needing_for_others(Permission::ReadCustomers);
        assert!(reading.acts_for(&other));
        assert_eq!(reading.subject(Some(other.clone())), Ok(other.clone()));

        let spending = caller.needing_for_others(Permission::MoveMoney);
        assert!(spending.acts_for(&own) && !spending.acts_for(&other));
        let refusal = spending.subject(Some(other)).unwrap_err();
        assert_eq!(refusal.detail, "only an operator may do this for another customer");
    }
}
