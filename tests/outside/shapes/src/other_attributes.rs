use crate::support::{Loud, finish, pause};

#[cfg_attr(feature = "annotated", mpiscope::region)]
mod table {
    use async_trait::async_trait;

    use super::{Loud, pause};

    #[tracing::instrument(name = "traced", skip(b), fields(length = only_traced.length()))]
    pub fn instrumented(only_traced: Loud, b: Loud) -> usize {
        b.length()
    }

    #[tracing::instrument(name = "traced", skip(b, c))]
    pub fn instrumented_patterns(a: Loud, (b, _): (Loud, Loud), c: Loud) -> usize {
        b.length() + c.length()
    }

    #[tracing::instrument(name = "traced")]
    pub async fn instrumented_later(a: u8) -> u8 {
        pause().await;
        a
    }

    #[async_trait]
    pub trait Store: Sync {
        async fn load(&self, a: Loud, _: Loud) -> usize;

        async fn load_default(&self, (a, _): (Loud, Loud)) -> usize {
            self.load(a, Loud("b")).await
        }
    }

    #[async_trait]
    impl Store for u8 {
        async fn load(&self, a: Loud, _: Loud) -> usize {
            pause().await;
            a.length()
        }
    }
}

#[async_trait::async_trait]
trait Cache {
    #[cfg_attr(feature = "annotated", mpiscope::region)]
    async fn inside_async_trait(&self, _a: Loud, _b: Loud) {
        pause().await;
    }
}

impl Cache for u8 {}

pub fn run() {
    use table::*;
    cases! {
        instrumented(Loud("a"), Loud("b"));
        instrumented_patterns(Loud("late"), (Loud("late"), Loud("late")), Loud("c"));
        finish(instrumented_later(1));
        finish(1.load_default((Loud("a"), Loud("late"))));
        finish(1.inside_async_trait(Loud("a"), Loud("b")));
    }
}
