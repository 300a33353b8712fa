"""What a route can ask for. Each names the least role that may call it."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Depends, HTTPException, Query, Request
from fastapi.security import HTTPBearer

from reid.messages import DEFAULT_SITE
from reid_services.console.core import Console
from reid_services.console.desk import Role, User

# The guard has read the token by now. This puts it in the OpenAPI description.
_bearer = HTTPBearer(auto_error=False, description="From `reid access token`.")


def _at_least(role: Role) -> Callable[..., object]:
    async def check(request: Request, _: Annotated[object, Depends(_bearer)]) -> User:
        user: User = request.state.user
        if not user.may(role):
            raise HTTPException(403, f"This needs the role {role}, and yours is {user.role}.")
        return user

    return check


async def _console(request: Request) -> Console:
    console: Console = request.app.state.console
    return console


def _site(site: Annotated[str, Query(min_length=1, max_length=200)] = DEFAULT_SITE) -> str:
    return site


Viewer = Annotated[User, Depends(_at_least("viewer"))]
Operator = Annotated[User, Depends(_at_least("operator"))]
Admin = Annotated[User, Depends(_at_least("admin"))]
Core = Annotated[Console, Depends(_console)]
Site = Annotated[str, Depends(_site)]
Limit = Annotated[int, Query(ge=1, le=500)]
Place = Annotated[int, Query(ge=0, lt=2**53)]
