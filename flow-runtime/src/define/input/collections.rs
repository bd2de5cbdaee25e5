//! Vectors, arrays and tuples of inputs.

use super::binding::{Binder, ReadInput, Values};
use crate::attempt::Context;
use flow_core::codec::Once;

impl<I: ReadInput<FanOut = Once>> ReadInput for Vec<I> {
    type Ref<'a> = Vec<I::Ref<'a>>;
    type FanOut = Once;
    type Reader = Box<[I::Reader]>;

    fn bind(self, binder: &mut Binder<'_, '_>) -> Self::Reader {
        self.into_iter().map(|input| input.bind(binder)).collect()
    }

    fn read<'a>(reader: &Self::Reader, ctx: &'a Context, values: &mut impl Values<'a>) -> Self::Ref<'a> {
        reader.iter().map(|reader| I::read(reader, ctx, values)).collect()
    }
}

impl<I: ReadInput<FanOut = Once>, const N: usize> ReadInput for [I; N] {
    type Ref<'a> = [I::Ref<'a>; N];
    type FanOut = Once;
    type Reader = [I::Reader; N];

    #[inline]
    fn bind(self, binder: &mut Binder<'_, '_>) -> Self::Reader {
        let mut inputs = self.into_iter();
        std::array::from_fn(|_| inputs.next().expect("there are `N`").bind(binder))
    }

    #[inline]
    fn read<'a>(reader: &Self::Reader, ctx: &'a Context, values: &mut impl Values<'a>) -> Self::Ref<'a> {
        std::array::from_fn(|index| I::read(&reader[index], ctx, values))
    }
}

macro_rules! tuple {
    ($($input:ident $index:tt)*) => {
        impl<A: ReadInput, $($input: ReadInput<FanOut = Once>),*> ReadInput for (A, $($input),*) {
            type Ref<'a> = (A::Ref<'a>, $($input::Ref<'a>),*);
            type FanOut = A::FanOut;
            type Reader = (A::Reader, $($input::Reader),*);

            fn bind(self, binder: &mut Binder<'_, '_>) -> Self::Reader {
                (self.0.bind(binder), $(self.$index.bind(binder)),*)
            }

            #[inline]
            fn read<'a>(
                reader: &Self::Reader,
                ctx: &'a Context,
                values: &mut impl Values<'a>,
            ) -> Self::Ref<'a> {
                (A::read(&reader.0, ctx, values), $($input::read(&reader.$index, ctx, values)),*)
            }

            fn count_items(ctx: &Context) -> Option<usize> {
                A::count_items(ctx)
            }

            fn describe_item(ctx: &Context, index: usize) -> Option<flow_core::model::ItemText> {
                A::describe_item(ctx, index)
            }
        }
    };
}
tuple!();
tuple!(B 1);
tuple!(B 1 C 2);
tuple!(B 1 C 2 D 3);
tuple!(B 1 C 2 D 3 E 4);
tuple!(B 1 C 2 D 3 E 4 F 5);
tuple!(B 1 C 2 D 3 E 4 F 5 G 6);
tuple!(B 1 C 2 D 3 E 4 F 5 G 6 H 7);
