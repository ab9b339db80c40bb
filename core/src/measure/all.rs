//! Makes one measurement of a list of them, which takes each step for all in turn.

macro_rules! measurements {
    ($($name:ident: $kind:ty,)*) => {
        /// What the measurements keep for one thread.
        #[derive(Debug, Default)]
        pub struct Measurements {
            $(pub $name: $kind,)*
        }

        #[derive(Debug, Default)]
        pub struct Readings {
            $($name: <$kind as Measurement>::Reading,)*
        }

        #[derive(Debug, Default)]
        pub struct Options {
            $(pub $name: <$kind as Measurement>::Options,)*
        }

        pub(crate) fn sections() -> Vec<Section> {
            [$(<$kind>::SECTION),*].into_iter().flatten().collect()
        }

        impl Hooks for Measurements {
            #[inline(always)]
            fn entered(&self, tree: &CallTree, counters: &Counters, clock_ns: u64) {
                $(self.$name.entered(tree, counters, clock_ns);)*
            }

            #[inline(always)]
            fn try_entered(&self, counters: &Counters, clock_ns: u64) -> bool {
                $(self.$name.try_entered(counters, clock_ns))&&*
            }

            #[inline(always)]
            fn left(&self, tree: &CallTree, clock_ns: u64) {
                $(self.$name.left(tree, clock_ns);)*
            }

            #[inline(always)]
            fn wants_alarm(&self, clock_ns: u64) -> bool {
                $(self.$name.wants_alarm(clock_ns))||*
            }

            fn thread_leaves(&self) {
                $(self.$name.thread_leaves();)*
            }

            fn ran_untimed(&self, tree: &CallTree, counters: &Counters, clock_ns: std::ops::Range<u64>) {
                $(self.$name.ran_untimed(tree, counters, clock_ns.clone());)*
            }

            /// A measurement that has set the alarm early puts it back.
            fn alarm(&self, tree: &CallTree, clock_ns: u64) {
                $(self.$name.alarm(tree, clock_ns);)*
                if clock_ns >= tree.alarm_ns.get() {
                    tree.alarm_ns.set(Self::catch_up(clock_ns));
                }
            }
        }

        impl Measurement for Measurements {
            type Reading = Readings;
            type Options = Options;

            fn before_restart(main: &'static ThreadRecord) {
                $(<$kind>::before_restart(main);)*
            }

            fn restart(restart: Restart) {
                $(<$kind>::restart(restart);)*
            }

            fn catch_up(clock_ns: u64) -> u64 {
                u64::MAX$(.min(<$kind>::catch_up(clock_ns)))*
            }

            fn before_pause_or_resume() {
                $(<$kind>::before_pause_or_resume();)*
            }

            fn thread_ended(record: &'static ThreadRecord) {
                $(<$kind>::thread_ended(record);)*
            }

            fn read(clock_ns: u64) -> Readings {
                Readings { $($name: <$kind>::read(clock_ns),)* }
            }

            fn begin_stretch(clock_ns: u64) -> Readings {
                Readings { $($name: <$kind>::begin_stretch(clock_ns),)* }
            }

            fn end_stretch(begun: Readings, clock_ns: u64) -> Readings {
                Readings { $($name: <$kind>::end_stretch(begun.$name, clock_ns),)* }
            }

            fn places(readings: &Readings, calls: &CallSnapshot) -> usize {
                0 $(+ <$kind>::places(&readings.$name, calls))*
            }

            fn extract(readings: &Readings, options: &Options, rows: &[CounterRow], into: &mut Extraction) {
                $(<$kind>::extract(&readings.$name, &options.$name, rows, into);)*
            }

            fn finish(profile: &mut Profile) {
                $(<$kind>::finish(profile);)*
            }

            fn merged(profile: &mut Profile) {
                $(<$kind>::merged(profile);)*
            }

            fn check(checker: &mut Checker) -> Verdict {
                $(<$kind>::check(checker)?;)*
                Ok(())
            }
        }
    };
}
pub(super) use measurements;
