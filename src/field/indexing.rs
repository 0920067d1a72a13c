//! How the indices of other people's arrays match a field's axes.

use crate::Axes;

/// The order in which an array's indices name a field's axes.
///
/// An array does not say which of its indices is I, so every exchange of arrays names the order.
/// With fewer axes the others drop out: an array for a field over `IK` is indexed `[i, k]` or
/// `[k, i]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Indexing {
    /// `array[[i, j, k]]`, as a field is indexed, and as is usual in Fortran.
    Ijk,
    /// `array[[k, j, i]]`, as is usual in C, NumPy and NetCDF.
    Kji,
}

impl Indexing {
    /// Turns a list by the field's axes into one by the array's indices, or back.
    pub(crate) fn arrange<V>(self, list: impl IntoIterator<Item = V>) -> Vec<V> {
        let mut list = Vec::from_iter(list);
        if self == Self::Kji {
            list.reverse();
        }
        list
    }

    /// The shape of the field that has all of an array as its interior.
    pub(crate) fn field_shape<A: Axes>(self, array: &[usize]) -> Result<A::Shape, String> {
        if array.len() != A::INDICES.len() {
            return Err(format!(
                "the array has the shape {array:?}, but a field over {} needs {} dimensions",
                A::NAME,
                A::INDICES.len()
            ));
        }
        let mut shape = A::Shape::default();
        for (axis, &len) in self.arrange(array).into_iter().enumerate() {
            shape[axis] = len;
        }
        Ok(shape)
    }
}
