//! Maps structs to rows. sqlx's derives would do this, but they build tokio, rustls and AWS-LC a second time.

/// Reads each listed field from the column of its name, and the one after `..` as a struct of its own.
macro_rules! from_row {
    ($name:ident { $($column:ident),* $(; ..$nested:ident)? }) => {
        impl sqlx::FromRow<'_, sqlx::postgres::PgRow> for $name {
            fn from_row(row: &sqlx::postgres::PgRow) -> sqlx::Result<Self> {
                Ok(Self {
                    $($column: sqlx::Row::try_get(row, stringify!($column))?,)*
                    $($nested: sqlx::FromRow::from_row(row)?,)?
                })
            }
        }
    };
}

/// Declares a struct that is sent as a value of a composite type, with the fields in that type's order.
macro_rules! composite {
    ($name:ident = $type_name:literal { $($field:ident: $type:ty),* $(,)? }) => {
        struct $name { $($field: $type),* }

        impl sqlx::Type<sqlx::Postgres> for $name {
            fn type_info() -> sqlx::postgres::PgTypeInfo {
                sqlx::postgres::PgTypeInfo::with_name($type_name)
            }
        }

        impl sqlx::postgres::PgHasArrayType for $name {
            fn array_type_info() -> sqlx::postgres::PgTypeInfo {
                sqlx::postgres::PgTypeInfo::array_of($type_name)
            }
        }

        impl sqlx::Encode<'_, sqlx::Postgres> for $name {
            fn encode_by_ref(
                &self,
                buffer: &mut sqlx::postgres::PgArgumentBuffer,
            ) -> Result<sqlx::encode::IsNull, sqlx::error::BoxDynError> {
                let mut record = sqlx::postgres::types::PgRecordEncoder::new(buffer);
                $(record.encode(&self.$field)?;)*
                record.finish();
                Ok(sqlx::encode::IsNull::No)
            }
        }
    };
}

pub(super) use {composite, from_row};

pub(super) fn texts(names: &[crate::value::Name]) -> Vec<&str> {
    names.iter().map(|name| &**name).collect()
}
