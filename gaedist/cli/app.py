"""The program that commands join. They call ``gaedist``, which imports the API late, so help is instant."""

from cyclopts import App, Parameter

app = App(
    name="gaedist",
    help="Train graph autoencoders for recommendation, on a laptop or a Ray cluster. Any path may be s3://.",
    default_parameter=Parameter(negative=()),
)
