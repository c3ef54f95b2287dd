from tests.queries import rights_page


def test_the_role_and_its_page_follow_the_table_of_kinds():
    advice = "run: python -m tests.queries.rights_page"
    assert rights_page.ROLE.read_text() == rights_page.role(), advice
    assert rights_page.PAGE.read_text() == rights_page.page(), advice
