from unittest.mock import Mock

from kafka.errors import CoordinatorLoadInProgressError, CoordinatorNotAvailableError

from reid_services.kafka.clients import describe_group


def test_a_new_cluster_is_given_time_to_find_a_coordinator():
    answers = [CoordinatorNotAvailableError(), CoordinatorLoadInProgressError(), {"group": {"members": []}}]
    assert describe_group(Mock(describe_groups=Mock(side_effect=answers)), "group") == {"members": []}
