from lookalike_core.extras import missing_extra


def test_the_message_names_the_packages_for_those_who_have_no_clone():
    assert 'pip install "pyarrow>=21", or in a clone' in missing_extra("parquet", "Parquet")
