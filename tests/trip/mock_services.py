"""Answers for `loopback.serve` that follow the documented replies of OSRM and MediaWiki."""

from urllib.parse import quote


def osrm(leg=lambda start, end: {}):
    """`leg((lat, lon), (lat, lon))` gives `seconds` and `moved` metres, or an error `code`."""

    def answer(path, params):
        assert path.startswith("/route/v1/driving/")
        points = [pair.split(",") for pair in path.rpartition("/")[2].split(";")]
        found = {"seconds": 600, "moved": 12} | leg(*((float(y), float(x)) for x, y in points))
        if "code" in found:
            return 400, {"code": found["code"], "message": "Impossible route between points"}
        return 200, {
            "code": "Ok",
            "routes": [{"duration": found["seconds"], "distance": 3000.0, "legs": []}],
            "waypoints": [{"distance": 6.4, "name": ""}, {"distance": found["moved"], "name": ""}],
        }

    return answer


CREDIT = {"Artist": '<a href="//x">Light &amp; Lens</a>', "LicenseShortName": "CC BY-SA 4.0"}


def wikipedia(files=lambda title: [f"{title} 1.jpg", f"{title} 2.jpg"], metadata=lambda _: CREDIT):
    """`files(title)` lists an article's files, the page image first, or raises `KeyError`."""

    def article(title):
        names = files(title)
        page = {"pageid": 1, "ns": 0, "title": title}
        if names:
            page["pageimage"] = names[0].replace(" ", "_")
            page["images"] = [{"ns": 6, "title": f"Fichier:{name}"} for name in sorted(names)]
        return page

    def file(name):
        fields = {key: {"value": value} for key, value in metadata(name).items()}
        info = {
            "thumburl": f"https://photos.example/500px-{quote(name)}",
            "descriptionurl": f"https://photos.example/wiki/File:{quote(name)}",
            "extmetadata": fields or [],
        }
        return {"ns": 6, "title": f"Fichier:{name}", "missing": True, "imageinfo": [info]}

    def answer(path, params):
        assert (params["action"], params["formatversion"]) == ("query", "2")
        titles = sorted(params["titles"].split("|"))
        try:
            if params["prop"] == "imageinfo":
                return 200, {"query": {"pages": [file(t.removeprefix("File:")) for t in titles]}}
            return 200, {"query": {"pages": [article(title) for title in titles]}}
        except KeyError:
            return 500, b"Internal error"

    return answer
