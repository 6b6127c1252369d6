//! Operations whose result is a page of rows. A caller that wants JSON gets the rows as they are
//! stored, and only one that wants values has them parsed.

use hubbub_model::ops::{Operation, Page};
use hubbub_model::{EncodedRows, Result};
use serde_json::value::to_raw_value;

use super::{Call, Json, Perform, unwritable};

pub(super) type EncodedPage = Page<EncodedRows>;

pub(super) trait ReadPage: Operation<Output = Page> {
    fn read(self, call: Call<'_>) -> impl Future<Output = Result<EncodedPage>> + Send;
}

macro_rules! perform_by_reading {
    ($($operation:ident),*) => {$(
        impl Perform for hubbub_model::ops::$operation {
            async fn perform(self, call: Call<'_>) -> Result<Page> {
                self.read(call).await?.try_map(|rows| rows.parse())
            }

            async fn perform_as_json(self, call: Call<'_>) -> Result<Json> {
                let page = self.read(call).await?.try_map(EncodedRows::into_json)?;
                to_raw_value(&page).map_err(unwritable)
            }
        }
    )*};
}

perform_by_reading!(PullMessages, CheckMessages, ReadAhead);
